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
    const given = new URLSearchParams(window.location.hash.slice(1));
    this.state = Object.fromEntries(
      Object.entries(this.defaults).map(([key, value]) => [key, given.get(key) ?? value]),
    );
  }

  /** With `amends`, the change is no step of its own for Back. */
  change(changes, amends = false) {
    if (Object.entries(changes).some(([key, value]) => value !== this.state[key])) {
      this.state = {...this.state, ...changes};
      const given = Object.entries(this.state).filter(
        ([key, value]) => value !== this.defaults[key],
      );
      try {
        window.history[amends ? 'replaceState' : 'pushState'](
          null,
          '',
          `#${new URLSearchParams(given)}`,
        );
      } catch {
        // A sandboxed frame has no history of its own. The page works without one.
      }
    }
    this.onChange();
  }
}
