import { showArtifact } from "./artifacts/artifact.js";
import { showList } from "./artifacts/list.js";

/** @param {import("../lib/router.js").Page} page */
export default (page) => (page.parts.length ? showArtifact(page) : showList(page));
