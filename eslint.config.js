// The flame graph's scripts are joined into one classic script, and say what they share.
const rules = [
  'eqeqeq', 'no-dupe-keys', 'no-eval', 'no-implied-eval', 'no-shadow', 'no-undef',
  'no-unreachable', 'no-unused-vars', 'no-var', 'prefer-const',
];

module.exports = [{
  files: ['src/**/*.js'],
  languageOptions: {sourceType: 'script', globals: {document: 'readonly', window: 'readonly'}},
  rules: {
    ...Object.fromEntries(rules.map((rule) => [rule, 'error'])),
    'curly': ['error', 'multi-line'],
    'max-len': ['error', 100],
  },
}];
