/** The console's pages, in the order of its navigation. @type {import("./lib/router.js").Section[]} */
export const sections = [
  { name: "sessions", label: "Sessions", icon: "sessions", key: "s", load: () => import("./pages/sessions.js") },
  { name: "approvals", label: "Approvals", icon: "approvals", key: "a", load: () => import("./pages/approvals.js") },
  { name: "artifacts", label: "Artifacts", icon: "message", key: "r", load: () => import("./pages/artifacts.js") },
  { name: "policy", label: "Policy", icon: "policy", key: "p", load: () => import("./pages/policy.js") },
  { name: "audit", label: "Audit", icon: "audit", key: "u", load: () => import("./pages/audit.js") },
  { name: "latency", label: "Latency", icon: "latency", key: "l", load: () => import("./pages/latency.js") },
];
