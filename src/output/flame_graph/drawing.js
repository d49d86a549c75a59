// Rectangles in SVG, and names that fit their boxes.
/* exported drawPaths, addRectangle, inWholePixels, Fitter */
'use strict';

const BOX_FONT = '12px system-ui, sans-serif'; // as in style.css

/** Fills an SVG element with a path for each class in `outlines`. */
function drawPaths(svg, outlines) {
  svg.replaceChildren(
    ...[...outlines].map(([className, outline]) => {
      const path = document.createElementNS(svg.namespaceURI, 'path');
      path.setAttribute('class', className);
      path.setAttribute('d', outline);
      return path;
    }),
  );
}

function addRectangle(outlines, className, left, top, width, height) {
  const outline = `M${left} ${top}h${width}v${height}h${-width}z`;
  outlines.set(className, (outlines.get(className) || '') + outline);
}

/** One pixel is left free between neighbours. */
function inWholePixels({left, width}, leastWidth) {
  const start = Math.round(left);
  return {left: start, width: Math.max(leastWidth, Math.round(left + width) - start - 1)};
}

// Shortens names to the width of their boxes. Leaving that to CSS makes a zoom twice as slow, since
// each box then needs a clip, and its text is laid out twice.
class Fitter {
  constructor() {
    this.widths = [new Map(), new Map()]; // by character, upright and italic
  }

  widthOf(character, isItalic) {
    const widths = this.widths[Number(isItalic)];
    if (!widths.has(character)) {
      this.context ??= document.createElement('canvas').getContext('2d');
      this.context.font = `${isItalic ? 'italic' : ''} ${BOX_FONT}`;
      widths.set(character, this.context.measureText(character).width);
    }
    return widths.get(character);
  }

  fit(name, isItalic, width) {
    const widthBeforeDots = width - this.widthOf('…', isItalic);
    let used = 0;
    let start = '';
    for (const character of name) {
      used += this.widthOf(character, isItalic);
      if (used > width) return start && `${start}…`;
      if (used <= widthBeforeDots) start += character;
    }
    return name;
  }
}
