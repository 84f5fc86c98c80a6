export let count = await Promise.resolve(1);
export const raise = () => ++count;
export default class Counter {}
