// The top level of a module has a scope of another kind than a function's.
export const till = 'open';
globalThis.sort_orders();
