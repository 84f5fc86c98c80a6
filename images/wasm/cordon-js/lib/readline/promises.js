module.exports = require('readline');
