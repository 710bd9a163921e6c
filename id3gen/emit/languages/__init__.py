"""Generate TypeScript, JavaScript, Java, C and Go from one lowering of the rules."""
