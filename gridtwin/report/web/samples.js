// Unpacks what report/tracks.py has packed, and picks what can truthfully be drawn of it.

const MOST_SAMPLES_A_PIXEL = 4, LEAST_PIXELS_A_CYCLE = 10, WIDEST_BIN_PX = 6;

function unpacked(text, offset = 0) {
  const bytes = atob(text), bits = new Uint32Array(bytes.length / 3);
  for (let k = 0; k < bits.length; k++) {
    bits[k] = (bytes.charCodeAt(3 * k) << 8) | (bytes.charCodeAt(3 * k + 1) << 16) | (bytes.charCodeAt(3 * k + 2) << 24);
  }
  return Float64Array.from(new Float32Array(bits.buffer), (value) => value + offset);
}

class Signal {
  constructor(track, packed) {
    Object.assign(this, { track, packed, hasTruth: Boolean(packed.truth) });
    this.bins = track.bin ? Math.ceil(track.count / track.bin) : 0;
  }

  static byName(tracks) {
    return new Map(tracks.flatMap((track) => Object.entries(track.signals).map(([name, x]) => [name, new Signal(track, x)])));
  }

  // The truth, then what was received. Each holds the bins' lows, their highs, and the windows' samples.
  get sides() {
    const { received, truth, offset } = this.packed;
    if (this.unpacked) return this.unpacked;
    const values = unpacked(received, offset);
    return (this.unpacked = [typeof truth === "string" ? unpacked(truth, offset) : values, values]);
  }

  time(sample) {
    return this.track.start_s + sample / this.track.rate_hz;
  }

  // Returns columns of time, true high and low, and received high and low. At a sample, high and low
  // are the same. Elsewhere they bound a bin, whose longest time is `binS`; `isKept` says whether
  // zooming in would show its samples.
  between(from, until, pixels, cycleS) {
    const { start_s, rate_hz, count, bin, windows } = this.track, { sides, bins } = this;
    const first = Math.max(Math.floor((from - start_s) * rate_hz), 0);
    const end = Math.min(Math.ceil((until - start_s) * rate_hz) + 1, count);
    const perPixel = ((until - from) * rate_hz) / pixels, perCycle = Math.ceil(cycleS * rate_hz - 1e-6);
    // Cycles only a few pixels wide would beat with the pixels, and show patterns that are not there.
    const isBlurred = perCycle > 1 && perCycle < LEAST_PIXELS_A_CYCLE * perPixel;
    const size = isBlurred ? perCycle * Math.ceil(perPixel / perCycle) : perPixel > MOST_SAMPLES_A_PIXEL ? Math.ceil(perPixel) : 1;
    const drawn = { columns: [[], [], [], [], []], binS: 0, isKept: true };

    const put = (start, stop, lows, highs, length) => {
      const bounds = sides.flatMap((x) => [d3.max(x.subarray(highs, highs + length)), d3.min(x.subarray(lows, lows + length))]);
      for (const sample of stop - start > 1 ? [start, stop - 1] : [start]) {
        [this.time(sample), ...bounds].forEach((value, k) => drawn.columns[k].push(value ?? null));
      }
    };
    const putBins = (start, stop) => {
      for (let k = Math.floor(start / bin); start < stop && k * bin < stop; k++) {
        put(Math.max(k * bin, start), Math.min((k + 1) * bin, stop), k, bins + k, 1);
        drawn.binS = Math.max(drawn.binS, bin / rate_hz);
      }
    };

    let reached = first, stored = 2 * bins;
    const isCoarse = bin && size > 1 && bin <= WIDEST_BIN_PX * perPixel;
    for (const [opens, closes] of windows) {
      const start = Math.max(opens, first), stop = Math.min(closes, end);
      if (start < stop) {
        drawn.isKept &&= start === reached;
        putBins(reached, isCoarse ? stop : start);
        for (let k = start; k < stop && !isCoarse; k += size) {
          // The last bin reaches back, since part of a cycle would show less than the wave's height.
          const length = Math.min(size, closes - opens), at = stored + Math.min(k, closes - length) - opens;
          put(k, Math.min(k + size, stop), at, at, length);
        }
        if (size > 1) drawn.binS = Math.max(drawn.binS, size / rate_hz);
        reached = stop;
      }
      stored += closes - opens;
    }
    drawn.isKept &&= reached >= end;
    putBins(reached, end);
    return drawn;
  }
}
