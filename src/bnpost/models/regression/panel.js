// Answers from the draws that panel.py packs, by likelihood weighting, as weighting.py does.
// In each draw it weighs samples of the findings' ancestors, carries some of them on through the
// network, and averages each variable's distribution over those: its final model's, if most of
// that model's main inputs are stated.
async function bnpostEngine(model, unpack) {
  "use strict";
  const { cards, sliders } = model;
  const plan = JSON.parse(new TextDecoder().decode(await unpack(model.plan, Uint8Array)));
  const size = plan.allowed.length; // with the time of a series
  const CARRIED = 32, PILOT = 64, MOST_WEIGHED = Math.max(512, 4 * size); // samples of one draw at once
  const STARVED = 0.15, FED = 0.3, TURNS = 6; // effective shares of the samples, and tries at aiming
  const WIDER = [1.4, 1.4, 5, Infinity]; // An aim's normals cover what it is aimed at, and what it misses.
  const BLUR = 0.02; // of a number's spread: the most that a finding of it is ever blurred
  const RECENT = 32, SLACK = 0.1; // samples that place a fence, and its least reach as a share of the cases' range
  // The standard error of a bar, or of an end of its interval, may be a probability or a share of the interval's width.
  const ENOUGH = 0.003, OF_WIDTH = 1 / 25;
  // Multiples of that: the goal while it is cheap, and where two standard errors pass what the page claims.
  const CLOSE = 0.4, ROUGH = 2.5;
  const LITTLE_WORK = 1.5e8, MOST_WORK = 8e8; // multiplications, or their like, for one question
  const SLICES = [0.003, 0.017, 0.06, 0.17, 0.25, 0.25, 0.17, 0.06, 0.017, 0.003]; // as in noise.py
  let state = 0, work = 0;

  // Numbers

  const floats = (length) => new Float64Array(length);
  const sum = (values) => values.reduce((a, b) => a + b, 0);
  const clip = (x, low, high) => (x < low ? low : x > high ? high : x);

  function uniform() { // SplitMix32, strictly between 0 and 1
    state = (state + 0x9e3779b9) | 0;
    let z = Math.imul(state ^ (state >>> 16), 0x21f0aaad);
    z = Math.imul(z ^ (z >>> 15), 0x735a2d97);
    return (((z ^ (z >>> 15)) >>> 0) + 0.5) / 2 ** 32;
  }

  function below(z) { // The normal distribution function, to seven digits all down the lower tail
    const x = Math.abs(z) * Math.SQRT1_2, t = 1 / (1 + x / 2);
    const tail = t / 2 * Math.exp(-x * x - 1.26551223 + t * (1.00002368 + t * (0.37409196 + t * (0.09678418 + t * (-0.18628806
      + t * (0.27886807 + t * (-1.13520398 + t * (1.48851587 + t * (-0.82215223 + t * 0.17087277)))))))));
    return z < 0 ? tail : 1 - tail;
  }

  function score(p) { // Its inverse, by Acklam's approximation
    if (p > 0.02425 && p < 0.97575) {
      const q = p - 0.5, r = q * q;
      return (((((-39.69683028665376 * r + 220.9460984245205) * r - 275.9285104469687) * r + 138.357751867269) * r - 30.66479806614716) * r + 2.506628277459239) * q
        / (((((-54.47609879822406 * r + 161.5858368580409) * r - 155.6989798598866) * r + 66.80131188771972) * r - 13.28068155288572) * r + 1);
    }
    const q = Math.sqrt(-2 * Math.log(Math.max(Math.min(p, 1 - p), 1e-300)));
    const z = (((((-0.007784894002430293 * q - 0.3223964580411365) * q - 2.400758277161838) * q - 2.549732539343734) * q + 4.374664141464968) * q + 2.938163982698783)
      / ((((0.007784695709041462 * q + 0.3224671290700398) * q + 2.445134137142996) * q + 3.754408661907416) * q + 1);
    return p < 0.5 ? z : -z;
  }

  function search(rising, x, low = 0, high = rising.length) { // The first place that holds x or more
    while (low < high) {
      const middle = (low + high) >> 1;
      if (rising[middle] < x) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  function interpolated(xs, ys, x) {
    const k = search(xs, x, 1, xs.length - 1);
    return ys[k - 1] + (clip(x, xs[0], xs[xs.length - 1]) - xs[k - 1]) * ((ys[k] - ys[k - 1]) / (xs[k] - xs[k - 1]));
  }

  function cholesky(matrix) { // The lower factor, from the lower triangle and in its place
    matrix.forEach((row, i) => {
      for (let j = 0; j <= i; j++) {
        let rest = row[j];
        for (let k = 0; k < j; k++) rest -= row[k] * matrix[j][k];
        row[j] = j < i ? rest / matrix[j][j] : Math.sqrt(Math.max(rest, 1e-18));
      }
    });
    return matrix;
  }

  function backward(lower, x) {
    for (let i = x.length - 1; i >= 0; i--) {
      for (let k = i + 1; k < x.length; k++) x[i] -= lower[k][i] * x[k];
      x[i] /= lower[i][i];
    }
    return x;
  }

  function solved(lower, x) {
    for (let i = 0; i < x.length; i++) {
      for (let k = 0; k < i; k++) x[i] -= lower[i][k] * x[k];
      x[i] /= lower[i][i];
    }
    return backward(lower, x);
  }

  function dot(a, b) {
    let total = 0;
    for (let i = 0; i < a.length; i++) total += a[i] * b[i];
    return total;
  }

  // Unpacking

  function varints(bytes) {
    let at = 0;
    return () => {
      let value = 0, unit = 1, byte;
      do { byte = bytes[at++]; value += (byte & 127) * unit; unit *= 128; } while (byte > 127);
      return value % 2 ? -(value + 1) / 2 : value / 2;
    };
  }

  const nextCentre = varints(await unpack(model.centres, Uint8Array));
  const nextDeviation = varints(await unpack(model.deviations, Uint8Array));
  const blocks = plan.blocks.map(([rows, width, step, mirrored]) => {
    const centre = floats(width).map(() => nextCentre() / plan.finer), before = floats(width), data = new Float32Array(rows * width);
    for (let row = 0, at = 0; row < rows; row++) {
      for (let k = 0; k < width; k++) {
        before[k] = nextDeviation() - (mirrored && row % 2 ? before[k] : 0);
        data[at++] = step * (centre[k] + before[k]);
      }
    }
    return { rows, width, data };
  });

  function once(make) {
    const made = [];
    return (place) => (made[place] ??= make(plan.shared[place]));
  }

  const along = ([origin, width, bent, mean, sd]) => (x) => ((bent ? Math.asinh((x - origin) / width) : (x - origin) / width) - mean) / sd;

  // Each returns how many functions a basis has at most, and what writes them; see basis.py.
  const BASES = {
    labels: ({ shares }) => [shares.length, (x, out) => {
      if (shares.length === 2) out[0] = 2 * (x - shares[1]);
      else for (let k = 0; k < out.length; k++) out[k] = (x === k) - shares[k];
    }],
    levels: ({ levels }) => [levels.length, (x, out) => { for (let k = 0; k < out.length; k++) out[k] = x === levels[k]; }],
    means: ({ levels, table }) => [table.length, (x, out) => {
      const place = levels.indexOf(x);
      for (let k = 0; k < out.length; k++) out[k] = table[k].at(place);
    }],
    clock({ axis, trending, frequencies }) {
      const place = along(axis);
      return [2 * (trending + frequencies.length), (x, out) => {
        let k = 0;
        if (trending) { out[k++] = place(x); out[k++] = (out[0] ** 2 - 1) / 2; }
        for (const each of frequencies) {
          const angle = 2 * Math.PI * each * (x - axis[0]);
          out[k++] = Math.sin(angle);
          out[k++] = Math.cos(angle);
        }
      }];
    },
    curve({ axis, straight, heaps, stops, sines, trends }) {
      const place = along(axis), raw = along(straight), [places, ways] = stops.map((each) => Float64Array.from(each));
      const taken = Float64Array.from(trends.flat()), span = places.at(-1) - places[0];
      return [trends.length, (x, out) => {
        const line = out[0] = place(x), way = (line - places[0]) / span, under = Math.min(way, 0), over = Math.max(way - 1, 0);
        if (out.length === 1) return;
        const angle = Math.PI * interpolated(places, ways, line), twice = 2 * Math.cos(angle);
        let at = 1;
        if (axis[2]) out[at++] = raw(x);
        for (const heap of heaps) out[at++] = x === heap;
        for (let k = 1, before = 0, sine = Math.sin(angle); at < out.length; k++) {
          if (k === sines + 1) {
            out[at++] = line * line / 2;
            out[at++] = under * under / (1 - under);
            out[at++] = over * over / (1 + over);
          }
          if (at < out.length) out[at++] = sine + Math.PI * k * (k % 2 ? under - over : under + over);
          const next = twice * sine - before;
          before = sine;
          sine = next;
        }
        for (let k = 1; k < out.length; k++) out[k] -= taken[2 * k] + taken[2 * k + 1] * line;
      }];
    },
  };

  // A basis keeps its functions, at the last value that it was asked about, in its own part of `inputs`.
  // So does a surface. The first input is 1.
  const bases = [];
  let taken = 1;
  const basisOf = once((each) => {
    const [count, write] = BASES[each.kind](each);
    bases.push({ v: each.v, write, last: NaN, start: taken, end: taken += count, out: null });
    return bases.at(-1);
  });
  const factorOf = once(({ v, levels }) => ({ v, levels: Float64Array.from(levels) }));
  const choiceOf = (each) => each && { offset: Float64Array.from(each.offset), psi: Float64Array.from(each.psi.flat()) };

  // A form cuts a variable into cells: the values of one that has a few, or else stretches.
  const formOf = once((each) => {
    const list = (name) => Float64Array.from(each[name] ?? []), [values, scores] = (each.g ?? [each.values, []]).map((one) => Float64Array.from(one));
    const limits = list("limits"), heaps = list("heaps");
    return {
      number: Boolean(each.g), values, scores, limits, heaps, states: Int32Array.from(each.states), choice: choiceOf(each.g ? each.hurdle : each),
      heapCells: Int32Array.from(heaps, (heap) => search(limits, heap)), whole: Boolean(each.whole),
      tilt: choiceOf(each.tilt), bands: Int32Array.from(each.bands ?? []), extremes: list("extremes"),
      bounds: list("bounds"), lattice: list("lattice"), least: list("least"), thresholds: list("thresholds"),
    };
  });

  let widest = 1;
  function predictorOf({ sources, surface, left, right, widths, factor, picks, blocks: own }) {
    const read = sources.map((each) => basisOf(each[0])), count = surface ? surface.centres.length / surface.rows.length : 0;
    const places = [0, ...sources.flatMap(([, length], s) => Array.from({ length }, (_, k) => read[s].start + k))];
    const start = taken;
    for (let c = 0; c < count; c++) places.push(taken++);
    const running = (steps) => { let total = 0; return Int32Array.from(steps, (each) => places[total += each]); };
    widest = Math.max(widest, left.length, widths.length);
    return {
      bases: read, surface: surface && surfaceOf({ ...surface, rows: surface.rows.map((row) => places[row]) }, count, start),
      left: running(left), right: running(right), widths: Int32Array.from(widths), factor: factor.map(factorOf),
      picks: Int32Array.from(picks), blocks: own.map((each) => blocks[each]),
      cost: 60 + 20 * sources.length + left.length + sum(widths) + count * (4 + (surface?.rows.length ?? 0)),
    };
  }

  // The coordinates come in threes, filled up with zeros, which halves the time that distances take.
  function surfaceOf({ rows, scales, centres, step }, count, start) {
    const length = 3 * Math.ceil(rows.length / 3), padded = (list) => Array.from({ length }, (_, k) => list[k] ?? 0);
    const columns = padded([]).map((_, k) => floats(count).map((__, c) => (k < rows.length ? step * centres[c * rows.length + k] : 0)));
    return { rows: Int32Array.from(padded(rows)), scales: Float64Array.from(padded(scales)), columns, squares: floats(count), start };
  }

  function conditionalOf(each) {
    const predictor = predictorOf(each.predictor), [hurdle, tilt] = [each.hurdle, each.tilt].map((one) => (one ? predictorOf(one) : null));
    const read = [predictor, hurdle, tilt].flatMap((one) => (one ? [...one.bases, ...one.factor] : []));
    return {
      form: formOf(each.form), predictor, hurdle, tilt, needs: [...new Set(read.map(({ v }) => v))], logSds: Float64Array.from(each.logSds ?? []),
      reach: each.reach ?? 0, quantiles: blocks[each.quantiles] ?? null, nodes: blocks[each.nodes] ?? null,
    };
  }

  // A graph lists its variables in order. Its draws of each model begin at `first`.
  function networksOf({ draws, orders, lots }) {
    const models = orders.map(() => []);
    lots.forEach((some, v) => some.forEach((lot) => {
      const conditional = conditionalOf(lot);
      lot.graphs.forEach((k, place) => { models[k][v] = { v, conditional, first: place * draws }; });
    }));
    return { draws, graphs: orders.map((order, k) => order.map((v) => models[k][v])) };
  }

  const seeing = networksOf(plan.seeing), setting = networksOf(plan.setting);
  const finals = cards.map((_, v) => plan.finals[v] && conditionalOf(plan.finals[v]));

  // One variable's distribution, given the present `values` of the others; see conditional.py.

  const values = floats(size), inputs = floats(taken), features = floats(widest), tilts = floats(widest);
  inputs[0] = 1;
  for (const basis of bases) basis.out = inputs.subarray(basis.start, basis.end);

  // (1 + r) exp(−r) is looked up, since working it out would take most of a question's time.
  const FARTHEST = 30, FINE = 512, kernel = floats(FARTHEST * FINE + 2).map((_, k) => (1 + k / FINE) * Math.exp(-k / FINE));

  function radiate({ rows, scales, columns, squares, start }) {
    const count = squares.length, out = inputs, table = kernel;
    squares.fill(0);
    for (let k = 0; k < rows.length; k += 3) {
      const x = out[rows[k]] * scales[k], y = out[rows[k + 1]] * scales[k + 1], z = out[rows[k + 2]] * scales[k + 2];
      const xs = columns[k], ys = columns[k + 1], zs = columns[k + 2];
      for (let c = 0; c < count; c++) {
        const dx = x - xs[c], dy = y - ys[c], dz = z - zs[c];
        squares[c] += dx * dx + dy * dy + dz * dz;
      }
    }
    for (let c = 0; c < count; c++) {
      const square = squares[c], place = square < FARTHEST * FARTHEST ? Math.sqrt(square) * FINE : FARTHEST * FINE, low = place | 0;
      out[start + c] = table[low] + (place - low) * (table[low + 1] - table[low]);
    }
  }

  function predict({ bases: read, surface, left, right, widths, factor, picks, blocks: own, cost }, draw) {
    let cell = 0, cells = 1, strange = false;
    const x = inputs, terms = features; // Loops run much faster on locals.
    for (let s = 0; s < read.length; s++) {
      const basis = read[s];
      if (basis.last !== values[basis.v]) basis.write(basis.last = values[basis.v], basis.out);
    }
    if (surface) radiate(surface);
    for (let k = 0; k < factor.length; k++) {
      const { v, levels } = factor[k], level = search(levels, values[v], 0, levels.length - 1);
      strange ||= levels[level] !== values[v];
      cell = cell * levels.length + level;
      cells *= levels.length;
    }
    for (let j = 0; j < own.length; j++) {
      const { width, data } = own[j], start = picks[draw] * width, end = widths[j];
      let even = width > end ? data[start + end + (strange ? cells : cell)] : 0, odd = 0, f = 0; // Two sums do not wait for each other.
      if (j) {
        for (; f + 1 < end; f += 2) { even += data[start + f] * terms[f]; odd += data[start + f + 1] * terms[f + 1]; }
        if (f < end) even += data[start + f] * terms[f];
      } else { // The first predictor has every feature, so it works them out.
        for (; f + 1 < end; f += 2) {
          even += data[start + f] * (terms[f] = x[left[f]] * x[right[f]]);
          odd += data[start + f + 1] * (terms[f + 1] = x[left[f + 1]] * x[right[f + 1]]);
        }
        if (f < end) even += data[start + f] * (terms[f] = x[left[f]] * x[right[f]]);
      }
      tilts[j] = even + odd;
    }
    work += cost;
  }

  function share({ offset, psi }, shares) {
    const count = offset.length;
    let top = -Infinity, total = 0;
    for (let c = 0; c < count; c++) {
      let logit = offset[c] + (psi.length || count === 1 ? 0 : tilts[c]);
      for (let j = 0, k = c; k < psi.length; j++, k += count) logit += tilts[j] * psi[k];
      top = Math.max(top, shares[c] = logit);
    }
    for (let c = 0; c < count; c++) total += shares[c] = Math.exp(Math.max(shares[c] - top, -40));
    for (let c = 0; c < count; c++) shares[c] /= total;
    work += psi.length + 20 * count;
  }

  // A step is a model at work on one question. It holds the distribution that it last gave.
  function stepOf({ v, conditional, first }, findings) {
    const { form, needs } = conditional, cells = form.states.length, finding = findings.get(v);
    return {
      v, conditional, form, first, value: finding?.value ?? NaN, band: finding?.band ?? null, code: finding?.band ? finding.code : -1, cut: Boolean(finding?.cut),
      steady: needs.every((u) => findings.get(u)?.value !== undefined), wanted: false,
      draw: -1, mean: 0.5, sd: 0.5, residual: 0.5, slope: 0.5, scale: 0.5, massed: false, sampled: 0, recent: floats(RECENT),
      plain: floats(cells), heights: floats(form.tilt?.offset.length ?? 1).fill(1),
      masses: floats(cells), ends: floats(cells + 1), shares: floats(form.heaps.length + 1).fill(1),
    };
  }

  function condition(step, draw) {
    if (step.steady && step.draw === step.first + draw) return;
    const { predictor, hurdle, tilt, logSds } = step.conditional, { number, choice } = step.form;
    predict(predictor, step.draw = step.first + draw);
    step.massed = !number;
    if (!number) { share(choice, step.masses); return; }
    step.mean = tilts[0];
    step.sd = Math.exp(clip(tilts[1], logSds[0], logSds[1]));
    if (hurdle) { predict(hurdle, step.draw); share(choice, step.shares); }
    if (tilt) { predict(tilt, step.draw); share(step.form.tilt, step.heights); }
    work += 150;
  }

  function noise({ conditional: { reach, quantiles: { rows, width, data } }, draw }, z) {
    const place = (z + reach) * (width - 1) / 2 / reach, low = Math.floor(clip(place, 0, width - 2)), at = draw % rows * width + low;
    return data[at] + (place - low) * (data[at + 1] - data[at]);
  }

  function noiseScore(step, x) { // Undoes `noise`, and leaves its slope there in the step
    const { reach, quantiles: { rows, width, data } } = step.conditional, start = step.draw % rows * width, gap = 2 * reach / (width - 1);
    const at = search(data, x, start + 1, start + width - 1) - 1;
    step.slope = Math.max(data[at + 1] - data[at], 1e-4) / gap;
    return (at - start) * gap - reach + (x - data[at]) / step.slope;
  }

  // A tilt multiplies each cell's `plain` probability by its band's height, over `scale`.
  function massesOf(step) {
    const { masses, plain, heights, ends, shares, form: { thresholds, heapCells, bands } } = step, last = thresholds.length;
    if (step.massed) return masses;
    let scale = 0;
    ends[0] = -Infinity;
    for (let c = 0, before = 0; c <= last; c++) { // Each end's nearer tail keeps its digits.
      const end = ends[c + 1] = c < last ? noiseScore(step, (thresholds[c] - step.mean) / step.sd) : Infinity, tail = c < last ? below(-Math.abs(end)) : 0;
      plain[c] = Math.max(ends[c] > 0 ? before - tail : end > 0 ? 1 - tail - before : tail - before, 0);
      scale += masses[c] = plain[c] * heights[bands[c]];
      before = tail;
    }
    step.scale = scale;
    for (let c = 0; c <= last; c++) masses[c] *= shares[heapCells.length] / scale;
    for (let k = 0; k < heapCells.length; k++) masses[heapCells[k]] += shares[k];
    step.massed = true;
    work += 60 * last;
    return masses;
  }

  function settled(step, z) {
    const { values: table, scores, whole, lattice, bounds } = step.form;
    let x = interpolated(scores, table, step.mean + step.sd * noise(step, z));
    if (whole) x = Math.round(x);
    else if (lattice.length && x > lattice[0] && x < lattice[lattice.length - 1]) {
      const k = search(lattice, x);
      x = lattice[k - (x - lattice[k - 1] <= lattice[k] - x)];
    }
    return clip(x, bounds[0], bounds[1]);
  }

  // Gives the variable its quantile at a normal score, inside any band. Returns the band's probability.
  function sample(step, z) {
    const { v, code, ends, form: { number, states, heaps, limits, least, whole, tilt } } = step;
    if (number && code < 0 && !heaps.length && !tilt) { values[v] = settled(step, z); return 1; }
    const masses = massesOf(step);
    let total = 0, cell = -1, part = 0.5;
    for (let c = 0; c < masses.length; c++) if (code < 0 || states[c] === code) total += masses[c];
    for (let c = 0, left = clip(below(z), 1e-15, 1 - 1e-15) * total; c < masses.length; c++) {
      if ((code >= 0 && states[c] !== code) || (cell >= 0 && !masses[c])) continue;
      cell = c;
      if (masses[c]) part = clip(left / masses[c], 1e-12, 1 - 1e-12);
      if ((left -= masses[c]) < 0) break;
    }
    if (!number) { values[v] = step.form.values[cell]; return total; }
    const side = ends[cell] > 0 ? -1 : 1, x = settled(step, side * score((1 - part) * below(side * ends[cell]) + part * below(side * ends[cell + 1])));
    values[v] = clip(x, cell ? least[cell - 1] : -Infinity, cell === limits.length ? Infinity : whole ? Math.floor(limits[cell]) : limits[cell]);
    return total;
  }

  // Brings back a sample that lies outside both the cases' range and the outer fences of the step's
  // latest samples; see ancestral.py. Those may be of another draw, which the slack allows for.
  function fenced(step, x) {
    const { recent, form: { extremes } } = step;
    recent[step.sampled++ % RECENT] = x;
    if (x >= extremes[0] && x <= extremes[1]) return x;
    const sorted = recent.slice(0, step.sampled).sort(), quarter = sorted.length >> 2, low = sorted[quarter], high = sorted.at(-1 - quarter);
    const reach = Math.max(3 * (high - low), SLACK * (extremes[1] - extremes[0]));
    work += 30 * RECENT;
    return clip(x, Math.min(low - reach, extremes[0]), Math.max(high + reach, extremes[1]));
  }

  // The log density of the value that was seen, up to a constant, with the noise `blur` times as wide.
  function logDensity(step, blur) {
    const { value, masses, shares, form: { number, values: table, scores, heaps, tilt, bands, limits } } = step;
    if (!number) {
      if (table.length === 1) return 0;
      const k = search(table, value, 1, table.length - 1), part = clip((value - table[k - 1]) / (table[k] - table[k - 1]), 0, 1);
      return (1 - part) * Math.log(masses[k - 1]) + part * Math.log(masses[k]);
    }
    const heap = heaps.indexOf(value);
    if (heap >= 0) return Math.log(shares[heap]);
    step.residual = (interpolated(table, scores, value) - step.mean) / step.sd;
    if (tilt) massesOf(step);
    const z = noiseScore(step, step.residual / blur), factor = tilt ? step.heights[bands[search(limits, value)]] / step.scale : 1;
    return Math.log(factor * shares[heaps.length] / step.slope / step.sd) - z * z / 2;
  }

  function expected(step) {
    const { plain, heights, ends, form: { values: table, number, scores, bounds, heaps, tilt, bands } } = step;
    if (!number) return dot(table, step.masses);
    const { rows, width, data } = step.conditional.nodes, start = step.draw % rows * width;
    const valueAt = (x) => clip(interpolated(scores, table, step.mean + step.sd * x), bounds[0], bounds[1]);
    let rest = 0;
    for (let k = 0; k < width; k++) rest += SLICES[k] * valueAt(data[start + k]);
    for (let c = 0, before = 0; tilt && c < plain.length; c++) { // What the tilt adds to a cell lies at its mean score.
      const peak = Math.exp(-ends[c + 1] * ends[c + 1] / 2) / Math.sqrt(2 * Math.PI);
      if (plain[c]) rest += plain[c] * (heights[bands[c]] / step.scale - 1) * valueAt(noise(step, clip((before - peak) / plain[c], -8, 8)));
      before = peak;
    }
    work += 300 + (tilt ? 50 * plain.length : 0);
    return rest * step.shares[heaps.length] + dot(heaps, step.shares);
  }

  // Planning a question

  // The variables whose findings can bear on a target in some allowed graph; see model.py.
  function bearing(target, findings) {
    const known = (v) => findings.get(v)?.cut || findings.get(v)?.value !== undefined, families = new Map(), reached = new Set([target]);
    for (const waiting = [target, ...findings.keys()]; waiting.length;) {
      const v = waiting.pop();
      if (families.has(v) || findings.get(v)?.cut) continue;
      families.set(v, [v, ...plan.allowed[v]].filter((u) => !known(u)));
      waiting.push(...plan.allowed[v]);
    }
    const found = new Set();
    for (let before = -1; reached.size > before;) {
      before = reached.size;
      for (const [v, family] of families) {
        if (!family.some((u) => reached.has(u))) continue;
        for (const u of family) reached.add(u);
        for (const u of [v, ...plan.allowed[v]]) found.add(u);
      }
    }
    return found;
  }

  // Splits a graph's steps into the `early` ones, which the weights rest on, and the `late` rest.
  function courseOf(graph, place, networks, findings, targets) {
    const stated = ({ blanket }) => 2 * blanket.filter((u) => findings.get(u)?.value !== undefined).length > blanket.length;
    const steps = graph.map((each) => stepOf(each, findings)), own = networks === seeing ? targets.filter((v) => finals[v] && stated(plan.finals[v])) : [];
    const lasts = own.map((v) => stepOf({ v, conditional: finals[v], first: place * networks.draws }, findings));
    for (const step of steps) step.wanted = targets.includes(step.v) && !own.includes(step.v);
    const above = (marked) => {
      for (const { v, cut, value, conditional } of steps.toReversed()) {
        if (marked.has(v) && !cut && Number.isNaN(value)) for (const u of conditional.needs) marked.add(u);
      }
      return marked;
    };
    const weighed = steps.filter(({ v, cut, steady }) => findings.has(v) && !cut && !steady), open = ({ value }) => Number.isNaN(value);
    const first = above(new Set(weighed.flatMap(({ v, conditional }) => [v, ...conditional.needs])));
    const needed = above(new Set([...lasts.flatMap((each) => each.conditional.needs), ...steps.filter((each) => each.wanted).map(({ v }) => v)]));
    const early = steps.filter((each) => first.has(each.v) && (open(each) || weighed.includes(each)));
    return {
      early, lasts, late: steps.filter((each) => needed.has(each.v) && !first.has(each.v) && open(each)), free: early.filter(open),
      // Labels lie in no order, so there is no direction in which to aim them.
      aimed: early.filter((each) => open(each) && plan.ordered[each.v]).map(({ v }) => v),
      numbers: early.filter(({ form, value }) => form.number && !Number.isNaN(value) && !form.heaps.includes(value)).map(({ v }) => v),
    };
  }

  // Stops the work for variables that have their answers.
  function prune(course, answers) {
    course.lasts = course.lasts.filter(({ v }) => !answers[v]);
    const needed = new Set(course.lasts.flatMap((each) => each.conditional.needs));
    for (const step of [...course.free, ...course.late]) step.wanted &&= !answers[step.v];
    course.late = course.late.toReversed().filter(({ v, wanted, cut, conditional }) => {
      if (!wanted && !needed.has(v)) return false;
      if (!cut) for (const u of conditional.needs) needed.add(u);
      return true;
    }).reverse();
  }

  // Weighing samples

  const columns = () => Array.from({ length: size }, () => floats(MOST_WEIGHED));
  const scores = columns(), drawn = columns(), residuals = columns(), logs = floats(MOST_WEIGHED), weights = floats(MOST_WEIGHED);

  function stratify(marks, count) { // One normal score in each of `count` equal strata, shuffled
    for (let i = 0; i < count; i++) {
      const k = Math.floor(uniform() * (i + 1));
      marks[i] = marks[k];
      marks[k] = score((i + uniform()) / count);
    }
  }

  function extend(step, draw, z) {
    if (step.cut) { values[step.v] = step.band.values[search(step.band.upTo, below(z))]; return 1; }
    condition(step, draw);
    const mass = sample(step, z);
    if (step.form.number) values[step.v] = fenced(step, values[step.v]);
    return mass;
  }

  // Moves the scores to some normals in turn, and starts the weights that undo their mixture.
  function steer(aimed, count, normals) {
    const d = aimed.length, z = floats(d), ratios = floats(normals.length);
    for (let i = 0; i < count; i++) {
      const own = normals[i % normals.length];
      for (let j = 0; j < d; j++) z[j] = scores[aimed[j]][i];
      backward(own.lower, z);
      for (let j = 0; j < d; j++) scores[aimed[j]][i] = z[j] += own.mean[j];
      let top = -Infinity, total = 0;
      for (let n = 0; n < normals.length; n++) {
        const { mean, lower, volume } = normals[n];
        let ratio = volume;
        for (let j = 0; j < d; j++) {
          let plain = 0;
          for (let k = j; k < d; k++) plain += lower[k][j] * (z[k] - mean[k]);
          ratio += (z[j] * z[j] - plain * plain) / 2;
        }
        top = Math.max(top, ratios[n] = ratio);
      }
      for (let n = 0; n < normals.length; n++) total += Math.exp(ratios[n] - top);
      logs[i] = -top - Math.log(total / normals.length);
    }
    work += count * normals.length * (30 + d * d);
  }

  // Fills `drawn` and `weights`, the greatest of which is 1, and returns the logarithm of their unit.
  // An aim that is only being `tried` uses its narrowest normal alone.
  function weigh({ early, free, aimed }, draw, count, aim, tried) {
    for (const { v } of free) stratify(scores[v], count);
    logs.fill(0, 0, count);
    if (aim) steer(aimed, count, tried ? aim.normals.slice(0, 1) : aim.normals);
    let top = -1e300;
    for (let i = 0; i < count; i++) {
      for (const step of early) {
        const { v } = step;
        if (Number.isNaN(step.value)) {
          const mass = extend(step, draw, scores[v][i]);
          if (step.code >= 0) logs[i] += Math.log(Math.max(mass, 1e-300));
          drawn[v][i] = values[v];
        } else {
          condition(step, draw);
          logs[i] += logDensity(step, aim ? aim.blurs[v] : 1);
          residuals[v][i] = step.residual;
        }
      }
      if (logs[i] > top) top = logs[i];
    }
    for (let i = 0; i < count; i++) weights[i] = logs[i] - top > -700 ? Math.exp(logs[i] - top) : 1e-300;
    return top;
  }

  function centred(column, count) {
    const some = column.subarray(0, count), mean = sum(some) / count;
    return { mean, apart: some.map((each) => each - mean) };
  }

  // Regresses the findings' residuals on the scores, and aims at the posterior that this implies;
  // see ancestral.py. No normal aim can follow an exact relation that bends, so such a finding is
  // blurred by a little of what the line leaves unexplained.
  function linearised({ aimed, numbers }, count, spreads) {
    const xs = aimed.map((v) => centred(scores[v], count)), centre = xs.map((each) => each.mean), blurs = floats(size).fill(1);
    const gram = cholesky(xs.map((a, i) => floats(xs.length).map((_, j) => (j > i ? 0 : dot(a.apart, xs[j].apart))))), pull = floats(xs.length);
    const lines = numbers.map((v, k) => {
      const { mean, apart } = centred(residuals[v], count), slopes = solved(gram, Float64Array.from(xs, (each) => dot(each.apart, apart)));
      xs.forEach((each, j) => { for (let i = 0; i < count; i++) apart[i] -= slopes[j] * each.apart[i]; });
      const rest = dot(apart, apart) / (count - xs.length - 1), miss = dot(slopes, centre) - mean;
      blurs[v] = Math.max(1, Math.min(BLUR * spreads[k], 0.4 * Math.sqrt(rest)));
      slopes.forEach((slope, j) => { pull[j] += slope * miss / (1 + rest); });
      return slopes.map((slope) => slope / Math.sqrt(1 + rest));
    });
    const precision = (wider) => cholesky(xs.map((_, i) => floats(xs.length).map((__, j) => (i === j) + sum(lines.map((each) => each[i] * each[j])) / wider ** 2)));
    work += count * xs.length * (xs.length + 4 * numbers.length);
    const mean = solved(precision(1), pull), normals = WIDER.map((wider) => {
      const lower = precision(wider);
      return { mean: wider < Infinity ? mean : floats(mean.length), lower, volume: sum(lower.map((row, j) => Math.log(row[j]))) };
    });
    return { normals, blurs };
  }

  // Finds out how many samples a draw must weigh, and where to aim them if a finding is sharp.
  function pilot(course, draw) {
    const { early, aimed, numbers } = course, count = Math.max(PILOT, 4 * aimed.length), some = weights.subarray(0, count);
    if (!early.length) return { count: CARRIED, aim: null };
    for (let turn = 0, aim = null, spreads; ; turn++) {
      weigh(course, draw, count, aim, true);
      const effective = sum(some) ** 2 / dot(some, some) / count;
      if (effective >= (turn ? FED : STARVED) || turn === TURNS || !numbers.length || !aimed.length) {
        return { count: Math.min(CARRIED * Math.ceil(0.6 / effective), MOST_WEIGHED), aim };
      }
      spreads ??= numbers.map((v) => Math.hypot(...centred(residuals[v], count).apart) / Math.sqrt(count));
      aim = linearised(course, count, spreads);
    }
  }

  // A variable's slots hold its states' probabilities and then its mean. The last slot is the weight.
  const slotOf = cards.map((_, v) => sum(cards.slice(0, v)) + v), slots = sum(cards) + cards.length;

  function tally(step, weight, sums) {
    const { v, form: { states } } = step, masses = massesOf(step), slot = slotOf[v];
    for (let c = 0; c < masses.length; c++) sums[slot + states[c]] += weight * masses[c];
    if (sliders[v]) sums[slot + cards[v]] += weight * (step.form.number ? fenced(step.means ??= { recent: floats(RECENT), sampled: 0, form: step.form }, expected(step)) : expected(step));
  }

  // Adds a round of samples to one half of a draw's sums, which are kept relative to exp(own.top).
  function round(own, half) {
    const { course, draw, count, halves } = own, sums = halves[half], top = weigh(course, draw, count, own.aim, false);
    if (top > own.top) {
      const shrink = Math.exp(own.top - top);
      for (const each of halves) for (let s = 0; s <= slots; s++) each[s] *= shrink;
      own.top = top;
    }
    const unit = Math.exp(top - own.top), total = sum(weights.subarray(0, count));
    sums[slots] += unit * total;
    for (const { v, wanted, form: { number, limits, values: table, states } } of course.free) {
      for (let i = 0; wanted && i < count; i++) {
        sums[slotOf[v] + states[search(number ? limits : table, drawn[v][i])]] += unit * weights[i];
        sums[slotOf[v] + cards[v]] += unit * weights[i] * drawn[v][i];
      }
    }
    for (const { v } of course.late) stratify(scores[v], CARRIED);
    for (let i = 0, k = 0, reached = weights[0], shift = uniform(); i < CARRIED; i++) {
      if (count === CARRIED) k = i;
      else while (reached < (i + shift) / CARRIED * total && k < count - 1) reached += weights[++k];
      const weight = unit * (count === CARRIED ? weights[i] : total / CARRIED);
      for (const { v } of course.free) values[v] = drawn[v][k];
      for (const step of course.late) {
        extend(step, draw, scores[step.v][i]);
        if (step.wanted) tally(step, weight, sums);
      }
      for (const step of course.lasts) { condition(step, draw); tally(step, weight, sums); }
    }
  }

  // Groups the variables that are not fixed by the findings that bear on them.
  function groupsOf(fixed) {
    const findings = new Map([...fixed].map(([v, { code, value, cut }]) => {
      const choice = value === undefined ? plan.choices[v][code] : { value };
      return [v, { code, cut, value: choice.value, band: choice.values && choice }];
    }));
    const networks = [...findings.values()].some((each) => each.cut) ? setting : seeing, groups = new Map();
    cards.forEach((_, v) => {
      if (fixed.has(v)) return;
      const near = bearing(v, findings), kept = [...findings].filter(([u, { cut }]) => cut || near.has(u)), key = kept.map(([u]) => u).join();
      if (!groups.has(key)) groups.set(key, { findings: new Map(kept), targets: [], draws: [] });
      groups.get(key).targets.push(v);
    });
    return [...groups.values()].map((group) => (
      { ...group, courses: networks.graphs.map((graph, k) => courseOf(graph, k, networks, group.findings, group.targets)) }));
  }

  // Goes through the draws again and again. A variable drops out once its answer is close enough.
  function* average(fixed) {
    const groups = groupsOf(fixed), answers = [], result = { groups, answers, done: 0 };
    state = model.seed;
    work = 0;
    if (!groups.length) yield result;
    for (let open = groups; open.length && work < MOST_WORK; open = open.filter((each) => each.targets.some((v) => !answers[v]))) {
      for (let k = 0; k < model.draws; k++) { // Each graph has its turn before any has a second.
        for (const { findings, courses, draws } of open) {
          for (const [v, { value }] of findings) values[v] = value;
          const graph = k % courses.length, course = courses[graph], draw = Math.floor(k / courses.length);
          // One draw can speak for the others of its graph, unless it had to aim.
          if (!draws[k] && course.pilot?.aim !== null) course.pilot = pilot(course, draw);
          draws[k] ??= { course, graph, draw, ...course.pilot, top: -Infinity, halves: [floats(slots + 1), floats(slots + 1)] };
          for (const half of [0, 1]) round(draws[k], half);
        }
        result.done = Math.max(result.done, work / MOST_WORK);
        yield result;
      }
      const goal = work < LITTLE_WORK ? CLOSE : 1;
      let reached = 1;
      for (const group of open) {
        for (const v of group.targets.filter((each) => !answers[each])) {
          const answer = answerOf(group, v);
          if (answer.error <= goal) answers[v] = answer;
          else reached = Math.min(reached, (goal / answer.error) ** 2 || 0);
        }
        for (const course of group.courses) prune(course, answers);
      }
      result.done = Math.max(result.done, reached);
    }
  }

  // One slot's answer and its draws. The gap between a draw's halves measures the spread that sampling
  // alone gives it, which is taken out within the graphs and between them, as in pooling.py.
  // `error` is the standard error that is left in the answer or in an end of its interval.
  function pooled({ draws, courses }, slot) {
    const count = draws.length, graphs = Math.min(courses.length, count), each = count / graphs;
    const own = floats(count), means = floats(graphs), noises = floats(graphs), members = floats(graphs);
    for (const { graph } of draws) members[graph]++;
    draws.forEach(({ halves: [a, b], graph }, k) => {
      const total = a[slots] + b[slots];
      own[k] = (a[slot] + b[slot]) / total;
      // Weighing the halves' gap by their weights would hide a half that found no good sample.
      const gap = a[slots] && b[slots] ? (a[slot] / a[slots] - b[slot] / b[slots]) / 2 : 0;
      means[graph] += own[k] / members[graph];
      noises[graph] += gap * gap / members[graph];
    });
    const p = sum(own) / count, noise = sum(noises) / graphs, inner = 1 - 1 / each;
    const inside = own.map((value, k) => value - means[k % graphs]), outside = means.map((mean) => mean - p);
    const within = dot(inside, inside) / count, between = dot(outside, outside) / graphs, doubt = 2 * noise / Math.sqrt(count);
    const signal = Math.max(within - inner * noise, Math.min(doubt / 2, within)), apart = Math.sqrt(Math.max(1 - noise / each / between, 0) || 0);
    const kept = noises.map((mine) => Math.sqrt(signal / (signal + inner * mine) || 0));
    // An end is moved by doubt about the signal, and by which draws the noise happens to put last.
    const end = Math.hypot(2 * (Math.sqrt(signal + doubt) - Math.sqrt(signal)), 2 * Math.sqrt(signal * noise / (signal + noise) / count || 0));
    return { p, steadied: inside.map((value, k) => p + apart * outside[k % graphs] + kept[k % graphs] * value), error: Math.max(Math.sqrt(noise / count), end) };
  }

  function answerOf(group, v) {
    const interval = (slot, least, greatest) => {
      const { p, steadied, error } = pooled(group, slot), sorted = steadied.sort();
      const bound = (share) => clip(sorted[Math.floor(share * sorted.length)], least, greatest);
      const lo = bound((1 - model.level) / 2), hi = bound((1 + model.level) / 2);
      return { p, lo, hi, error: error / Math.max(ENOUGH, OF_WIDTH * (hi - lo)) };
    };
    const bars = Array.from({ length: cards[v] }, (_, c) => interval(slotOf[v] + c, 0, 1));
    return { bars, mean: sliders[v] && interval(slotOf[v] + cards[v], -Infinity, Infinity), error: Math.max(...bars.map((each) => each.error)) };
  }

  function summary({ groups, answers }) {
    const found = cards.map((count, v) => {
      const group = groups.find((each) => each.targets.includes(v));
      return answers[v] ?? (group ? answerOf(group, v) : { bars: Array(count).fill(null), error: 0 });
    });
    return { bars: found.flatMap((each) => each.bars), means: found.map((each) => each.mean), rough: found.some((each) => !(each.error <= ROUGH)) };
  }

  return { average, summary };
}
