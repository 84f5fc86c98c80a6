/** @param {number} a @param {number} b */
exports.sum = (a, b) => a + b;
exports.isMain = require.main === module;
exports.data = require('../data.json');
