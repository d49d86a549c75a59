// Renders a price list. docs/guides/languages.md finds out why that is slow.
'use strict';

function formatPrice(cents) {
  return new Intl.NumberFormat('en-US', { style: 'currency', currency: 'USD' }).format(cents / 100);
}

function renderList(count) {
  const rows = [];
  for (let item = 0; item < count; item++) {
    rows.push(`<li>Item ${item}: ${formatPrice(item * 37)}</li>`);
  }
  return rows.join('\n');
}

console.log(`${renderList(15000).length} characters`);
