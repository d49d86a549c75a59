// The flame graph's scripts are joined into one classic script, and say what they share.
const rules = [
  'eqeqeq', 'no-dupe-keys', 'no-eval', 'no-implied-eval', 'no-shadow', 'no-undef',
  'no-unreachable', 'no-unused-vars', 'no-var', 'prefer-const',
];
const browserNames = [
  'Blob', 'ResizeObserver', 'URL', 'URLSearchParams', 'Worker', 'document', 'window',
];

module.exports = [{
  files: ['src/**/*.js'],
  languageOptions: {
    sourceType: 'script',
    globals: Object.fromEntries(browserNames.map((name) => [name, 'readonly'])),
  },
  rules: {
    ...Object.fromEntries(rules.map((rule) => [rule, 'error'])),
    'curly': ['error', 'multi-line'],
    'max-len': ['error', 100],
  },
}];
