import type { Grid } from '../../../../shared/api/answers.ts';
import type { State } from '../../../../shared/resources/names.ts';
import { stateAt } from '../grid-filter.ts';
import { SHAPES } from './state.tsx';

export const CELL = 30;
const ICON = 14;

/** Rows from `top` up to `bottom`, and columns from `left` up to `right`. */
export interface Area {
  top: number;
  bottom: number;
  left: number;
  right: number;
}

/** One cell, in the colours that the style sheet gives its swatch, so that it follows the theme. */
function stamp(swatch: Element, state: State | undefined, scale: number): HTMLCanvasElement {
  const { color, backgroundColor, borderTopColor } = getComputedStyle(swatch);
  const canvas = Object.assign(document.createElement('canvas'), { width: CELL * scale, height: CELL * scale });
  const pen = canvas.getContext('2d') as CanvasRenderingContext2D;
  pen.scale(scale, scale);
  Object.assign(pen, { fillStyle: backgroundColor, strokeStyle: borderTopColor, lineWidth: 1.5 });
  const inset = state ? 2.75 : 13.5;
  pen.roundRect(inset, inset, CELL - 2 * inset, CELL - 2 * inset, 5);
  pen.fill();
  pen.stroke();
  if (!state) return canvas;
  pen.transform(ICON / 16, 0, 0, ICON / 16, (CELL - ICON) / 2, (CELL - ICON) / 2);
  Object.assign(pen, { strokeStyle: color, lineWidth: 2, lineCap: 'round', lineJoin: 'round' });
  pen.stroke(new Path2D(SHAPES[state]));
  return canvas;
}

/** A screenful of cells as elements takes longer to paint than a frame lasts. */
export function drawCells(canvas: HTMLCanvasElement, legend: Element, grid: Grid, area: Area): void {
  const scale = Math.ceil(devicePixelRatio);
  const size = CELL * scale;
  const stamps = new Map<State | undefined, HTMLCanvasElement>();
  for (const swatch of legend.querySelectorAll<HTMLElement>('.swatch')) {
    const state = swatch.dataset.state as State | undefined;
    stamps.set(state, stamp(swatch, state, scale));
  }
  canvas.width = Math.max(0, area.right - area.left) * size;
  canvas.height = Math.max(0, area.bottom - area.top) * size;
  const pen = canvas.getContext('2d') as CanvasRenderingContext2D;
  const patterns = new Map([...stamps].map(([state, image]) => [state, pen.createPattern(image, 'repeat')]));
  for (let row = area.top; row < area.bottom; row++) {
    // Neighbours are mostly alike, so each run of them is one fill.
    for (let start = area.left, end = start; start < area.right; start = end) {
      const state = stateAt(grid, row, start);
      while (end < area.right && stateAt(grid, row, end) === state) end++;
      pen.fillStyle = patterns.get(state) as CanvasPattern;
      pen.fillRect((start - area.left) * size, (row - area.top) * size, (end - start) * size, size);
    }
  }
}
