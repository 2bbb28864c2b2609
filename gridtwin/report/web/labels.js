// Finds room for labels, so that none covers another or a symbol.

const GRAIN_PX = 2, LABEL_PX = 14;

class Room {
  constructor(width, height) {
    [this.columns, this.rows] = [width, height].map((size) => Math.ceil(size / GRAIN_PX));
    this.taken = new Uint8Array(this.columns * this.rows);
  }

  // Returns the stretches of `taken` that a box covers, and whether all of it lies inside.
  covered(x, y, width, height) {
    const [left, top] = [x, y].map((at) => Math.floor(at / GRAIN_PX)), [right, bottom] = [x + width, y + height].map((at) => Math.ceil(at / GRAIN_PX));
    const [start, end] = [left, right].map((column) => Math.min(Math.max(column, 0), this.columns));
    const rows = d3.range(Math.max(top, 0), Math.min(bottom, this.rows));
    const isInside = left >= 0 && top >= 0 && right <= this.columns && bottom <= this.rows;
    return [rows.map((row) => this.taken.subarray(row * this.columns + start, row * this.columns + end)), isInside];
  }

  take(...box) {
    this.covered(...box)[0].forEach((row) => row.fill(1));
  }

  // Returns the top left corner of a label beside a symbol of this half width and height, if one fits.
  place(text, x, y, halfWidth, halfHeight, sides) {
    const width = textWidth(text) + 4, [dx, dy] = [halfWidth + 2 * GRAIN_PX, halfHeight + GRAIN_PX];
    const corners = {
      above: [x - width / 2, y - dy - LABEL_PX],
      below: [x - width / 2, y + dy],
      right: [x + dx, y - LABEL_PX / 2],
      left: [x - dx - width, y - LABEL_PX / 2],
      aboveRight: [x + dx, y - LABEL_PX - GRAIN_PX],
      aboveLeft: [x - dx - width, y - LABEL_PX - GRAIN_PX],
      farBelow: [x - width / 2, y + dy + LABEL_PX],
      farAbove: [x - width / 2, y - dy - 2 * LABEL_PX],
    };
    const corner = sides.map((side) => corners[side]).find((at) => {
      const [rows, isInside] = this.covered(...at, width, LABEL_PX);
      return isInside && !rows.some((row) => row.includes(1));
    });
    if (corner) this.take(...corner, width, LABEL_PX);
    return corner;
  }
}
