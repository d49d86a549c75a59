// Gives each key to the part of the page that it is meant for, wherever the focus is.
/* global byId */
/* exported Keys */
'use strict';

class Keys {
  constructor(page, views) {
    const search = byId('search');
    this.page = page;
    // Set while the focus is where Tab has put it. A control keeps the arrows and Enter only then,
    // so that they go on working in the graph after a control was clicked.
    this.isTabbing = false;
    this.everywhere = {
      '/': () => {
        search.focus();
        search.select();
      },
      '?': () => byId('help').showModal(),
      t: () => page.switchTheme(),
      ...Object.fromEntries(
        views.map((view, i) => [
          i + 1,
          () => {
            this.leaveControl();
            page.setView(view);
          },
        ]),
      ),
    };
    this.inSearch = {
      Enter: () => this.leaveControl(),
      ArrowDown: () => this.leaveControl(),
      Escape: () => {
        page.address.change({search: ''});
        this.leaveControl();
      },
    };
    document.addEventListener('keydown', (event) => this.onKey(event));
    document.addEventListener('pointerdown', () => (this.isTabbing = false));
  }

  leaveControl() {
    this.isTabbing = false;
    if (document.activeElement.matches('input, select')) document.activeElement.blur();
  }

  onKey(event) {
    const {key, target, ctrlKey, metaKey, altKey, isComposing} = event;
    if (key === 'Tab') this.isTabbing = true;
    if (ctrlKey || metaKey || altKey || isComposing || byId('help').open) return;
    const action = this.actionsOn(target)[key === 'T' ? 't' : key];
    if (action) {
      event.preventDefault();
      action();
    }
  }

  actionsOn(target) {
    const {page, everywhere} = this;
    if (target === byId('search')) return this.inSearch;
    const graph = Object.values(page.graphs).find(({viewport}) => viewport === target);
    const part =
      page.view === 'functions' ? page.table : (this.isTabbing && graph) || page.activeGraph;
    const actions = {...everywhere, ...part?.actions};
    if (!this.isTabbing) return actions;
    if (target === byId('track')) return {...everywhere, ...page.strip.actions};
    if (target.matches('select')) return everywhere;
    return target.matches('button, input') ? {...actions, Enter: null} : actions;
  }
}
