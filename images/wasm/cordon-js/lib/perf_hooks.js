module.exports.performance = { now: () => host.now(), timeOrigin: Date.now() - host.now() };
