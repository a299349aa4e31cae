// A node's drive, and the noise, in single precision.

constexpr float CERTAIN = 1e30f;  // Finite, so that differences are never NaN.

HELPER long long wide(float value) { return llrintf(value * (float)(1 / WIDE_UNIT)); }
HELPER float from_wide(long long value) { return value * (float)WIDE_UNIT; }

HELPER float on_probability(float drive) { return -expm1f(-drive); }
HELPER float log_odds(float drive) { return drive + logf(on_probability(drive)); }
HELPER float odds_against(float drive) { return 1 / expm1f(drive); }

// log_odds(drive + weight) - log_odds(drive), given the odds against at `drive`.
HELPER float gain(float weight, float against) {
  return weight + log1pf(on_probability(weight) * against);
}

// The heaviest cause is kept apart, since subtracting it would wipe out a tiny leak.
struct Drive {
  float rest, heaviest;

  HELPER void include(float weight) {
    rest += fminf(weight, heaviest), heaviest = fmaxf(weight, heaviest);
  }
  HELPER float total() const { return rest + heaviest; }
  HELPER float without(float weight) const {
    return weight == heaviest ? rest : rest - weight + heaviest;
  }
};

// These three are inference/noise.py's.
HELPER unsigned scramble(unsigned bits) {
  bits = (bits ^ bits >> 16) * 0x7FEB352Du;
  bits = (bits ^ bits >> 15) * 0x846CA68Bu;
  return bits ^ bits >> 16;
}

HELPER unsigned hash_id(long long id) {
  return scramble((unsigned)id ^ scramble((unsigned)(id >> 32) + 1));
}

HELPER float logistic_noise(unsigned salted_row, int node) {
  unsigned bits = scramble(salted_row + hash_id(node));
  float uniform = ((bits >> (32 - UNIFORM_BITS)) + 0.5f) / (1 << UNIFORM_BITS);
  return logf(uniform / (1 - uniform));
}
constexpr float MOST_NOISE = 17;
