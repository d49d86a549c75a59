// The page's state lives in its address, so that reloading, sharing, Back and Forward all keep it.
/* exported Address */
'use strict';

class Address {
  /** A state has the keys of `defaults`, and text for values. */
  constructor(defaults, onChange) {
    Object.assign(this, {defaults, onChange});
    this.read();
    window.addEventListener('popstate', () => {
      this.read();
      onChange();
    });
  }

  read() {
    this.isAhead = false; // whether the state has changes that the address lacks
    const given = new URLSearchParams(window.location.hash.slice(1));
    this.state = Object.fromEntries(
      Object.entries(this.defaults).map(([key, value]) => [key, given.get(key) ?? value]),
    );
  }

  /** With `amends`, the change is no step of its own for Back. */
  change(changes, amends = false) {
    this.take(changes);
    this.write(amends);
    this.onChange();
  }

  /** Writing an address keeps the browser busy for as long as a zoom does, so this draws first. */
  changeQuickly(changes) {
    this.take(changes);
    this.onChange();
    window.requestAnimationFrame(() => window.requestAnimationFrame(() => this.write()));
  }

  take(changes) {
    this.write();
    this.isAhead = Object.entries(changes).some(([key, value]) => value !== this.state[key]);
    this.state = {...this.state, ...changes};
  }

  write(amends = false) {
    if (!this.isAhead) return;
    this.isAhead = false;
    const given = Object.entries(this.state).filter(([key, value]) => value !== this.defaults[key]);
    const address = `#${new URLSearchParams(given)}`;
    try {
      if (amends) window.history.replaceState(null, '', address);
      else window.history.pushState(null, '', address);
    } catch {
      // A sandboxed frame has no history of its own. The page works without one.
    }
  }
}
