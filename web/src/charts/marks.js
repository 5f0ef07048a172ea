// What is painted under a chart's lines: checkpoints, restarts, and values that are not finite.
import { color, faded } from "../lib/theme.js";

/** @typedef {{x: number, y: number, w: number, h: number}} Area */

const MARK_COLORS = { checkpoint: "--muted", best: "--good", unhealthy: "--bad", rewind: "--warn", resume: "--muted" };
const MIN_GAP_PX = 5;

/** @param {CanvasRenderingContext2D} canvas @param {Area} area @param {number} x @param {string} variable */
function dashedLine(canvas, area, x, variable) {
  canvas.strokeStyle = faded(variable, 0.7);
  canvas.setLineDash([3, 3]);
  canvas.beginPath();
  canvas.moveTo(Math.round(x) + 0.5, area.y);
  canvas.lineTo(Math.round(x) + 0.5, area.y + area.h);
  canvas.stroke();
}

/** @param {CanvasRenderingContext2D} canvas @param {number} x @param {number} bottom @param {string} variable */
function triangle(canvas, x, bottom, variable) {
  canvas.fillStyle = color(variable);
  canvas.beginPath();
  canvas.moveTo(x, bottom - 7);
  canvas.lineTo(x + 4, bottom);
  canvas.lineTo(x - 4, bottom);
  canvas.fill();
}

/** A band over each stretch of NaN or infinity. @param {CanvasRenderingContext2D} canvas @param {Area} area @param {Dygraph} graph @param {Line} line */
function brokenBands(canvas, area, graph, { points, ghost }) {
  const tone = ghost ? "--muted" : "--bad";
  let start = null;
  for (const [index, [step, value]] of points.entries()) {
    if (Number.isFinite(value)) continue;
    start ??= graph.toDomXCoord(step);
    if (index + 1 < points.length && !Number.isFinite(points[index + 1][1])) continue;
    const width = graph.toDomXCoord(step) - start + 2;
    canvas.fillStyle = faded(tone, ghost ? 0.1 : 0.16);
    canvas.fillRect(start - 1, area.y, width, area.h);
    canvas.fillStyle = color(tone);
    canvas.fillRect(start - 1, area.y, width, 3);
    start = null;
  }
}

/** @param {CanvasRenderingContext2D} canvas @param {Area} area @param {Dygraph} graph @param {Line[]} lines @param {Mark[]} marks */
export function paintMarks(canvas, area, graph, lines, marks) {
  canvas.save();
  canvas.beginPath();
  canvas.rect(area.x, area.y, area.w, area.h);
  canvas.clip();
  canvas.lineWidth = 1;
  for (const line of lines) brokenBands(canvas, area, graph, line);
  let previous = -Infinity;
  for (const { step, kind } of marks) {
    const x = graph.toDomXCoord(step);
    if (kind === "checkpoint" && Math.abs(x - previous) < MIN_GAP_PX) continue;
    const isRestart = kind === "rewind" || kind === "resume";
    if (isRestart || kind === "best") dashedLine(canvas, area, x, MARK_COLORS[kind]);
    if (isRestart) continue;
    triangle(canvas, x, area.y + area.h, MARK_COLORS[kind]);
    previous = x;
  }
  canvas.restore();
}
