// Brush strokes over an even cloud cover. Places are on the dome, whose horizon has radius 1.

import { clamp } from "./common.js";

// One pass leaves the cloud's own ragged shape. Further passes close it to a solid bank.
const PAINT_STRENGTH = 0.8;

export class Painting {
  /** A stroke is {cloud, radius, points}, or null where the artist cleared the dome. */
  constructor(width, history = []) {
    this.width = width;
    this.history = history;
    this.undone = [];
    this.cloud = new Float32Array(width * width); // premultiplied by `alpha`
    this.alpha = new Float32Array(width * width);
    this.laid = new Float32Array(width * width); // by the current stroke
    this.#replay();
  }

  get strokes() {
    return this.history.slice(this.history.lastIndexOf(null) + 1);
  }

  begin(point, radius, cloud) {
    this.#record({ cloud, radius, points: [point] });
    this.laid.fill(0);
    this.#dab(this.history.at(-1), point);
  }

  /** Continue the stroke with evenly spaced dabs, however fast the hand moves. */
  extend([x, y]) {
    const stroke = this.history.at(-1);
    if (!stroke) return;
    const [fromX, fromY] = stroke.points.at(-1);
    const steps = Math.hypot(x - fromX, y - fromY) / (stroke.radius / 4);
    for (let step = 1; step <= steps; step++) {
      const point = [fromX + ((x - fromX) * step) / steps, fromY + ((y - fromY) * step) / steps];
      stroke.points.push(point);
      this.#dab(stroke, point);
    }
  }

  clear() {
    this.#record(null);
    this.#replay();
  }

  undo() {
    if (this.history.length) this.undone.push(this.history.pop());
    this.#replay();
  }

  redo() {
    if (this.undone.length) this.history.push(this.undone.pop());
    this.#replay();
  }

  /** The mask in base64, one byte a pixel. What is unpainted has the given cover. */
  mask(cover) {
    let bytes = "";
    for (let i = 0; i < this.alpha.length; i++) {
      bytes += String.fromCharCode(Math.round(255 * (this.cloud[i] + (1 - this.alpha[i]) * cover)));
    }
    return btoa(bytes);
  }

  /** Show painted cloud as white, and erased cloud as deep blue. */
  drawOn(canvas) {
    const image = new ImageData(this.width, this.width);
    this.alpha.forEach((alpha, i) => {
      if (!alpha) return;
      const white = this.cloud[i] / alpha;
      image.data.set([255 * white, 60 + 195 * white, 160 + 95 * white, 255 * alpha], 4 * i);
    });
    canvas.width = canvas.height = this.width;
    canvas.getContext("2d").putImageData(image, 0, 0);
  }

  #record(entry) {
    this.history.push(entry);
    this.undone = [];
  }

  #replay() {
    this.cloud.fill(0);
    this.alpha.fill(0);
    for (const stroke of this.strokes) {
      this.laid.fill(0);
      for (const point of stroke.points) this.#dab(stroke, point);
    }
  }

  #dab({ cloud, radius }, point) {
    const half = this.width / 2;
    const [x, y] = point.map((along) => (along + 1) * half - 0.5);
    const reach = radius * half;
    const last = this.width - 1;
    for (let row = Math.max(Math.ceil(y - reach), 0); row <= Math.min(y + reach, last); row++) {
      for (let col = Math.max(Math.ceil(x - reach), 0); col <= Math.min(x + reach, last); col++) {
        const inside = clamp((1 - Math.hypot(col - x, row - y) / reach) / 0.6, 0, 1);
        const wanted = inside * inside * (3 - 2 * inside) * (cloud ? PAINT_STRENGTH : 1);
        const i = row * this.width + col;
        if (wanted <= this.laid[i]) continue;
        const share = (wanted - this.laid[i]) / (1 - this.laid[i]);
        this.laid[i] = wanted;
        this.cloud[i] += share * (cloud - this.cloud[i]);
        this.alpha[i] += share * (1 - this.alpha[i]);
      }
    }
  }
}
