#include "sartor/functions/piecewise.h"

namespace sartor {
namespace {

bool close(double a, double b) {
  return a == b || (std::isfinite(a - b) && std::abs(a - b) <= 1e-14 * (std::abs(a) + std::abs(b)));
}

// Appends a piece, unless it is empty or continues the last one.
void extend(Piecewise& f, Piece piece) {
  const double begin = f.empty() ? f.lower : f.upper();
  if (!f.empty() && (piece.end < begin || close(piece.end, begin))) return;
  if (!f.empty() && f.start(length(f.pieces) - 1) == begin) f.pieces.pop_back();  // it was a single point
  if (!f.empty() && f.pieces.back().curvature == piece.curvature &&
      close(f.pieces.back().slope_at(begin), piece.slope_at(begin))) {
    f.pieces.back().end = piece.end;
    return;
  }
  const double inside = Interval{begin, piece.end}.clamp(piece.at);
  f.pieces.push_back(inside == piece.at || !std::isfinite(inside) ? piece : piece.about(inside));
}

// Calls visit(begin, end, piece of f, piece of g) on each stretch of the common domain.
template <class Visit>
Piecewise combine(const Piecewise& f, const Piecewise& g, Visit visit) {
  Piecewise result{0, {}};
  if (f.empty() || g.empty()) return result;
  result.lower = std::max(f.lower, g.lower);
  double upper = std::min(f.upper(), g.upper());
  if (result.lower > upper && !close(result.lower, upper)) return result;
  upper = std::max(upper, result.lower);
  const Piece *a = f.pieces.data(), *b = g.pieces.data();
  for (double begin = result.lower;;) {
    while (a->end <= begin && a != &f.pieces.back()) ++a;
    while (b->end <= begin && b != &g.pieces.back()) ++b;
    const double end = std::max(begin, std::min({a->end, b->end, upper}));
    visit(result, begin, end, *a, *b);
    if (end >= upper) return result;
    begin = end;
  }
}

Piece until(Piece piece, double end) {
  piece.end = end;
  return piece;
}

}  // namespace

Piecewise Piecewise::indicator(double lower, double upper) {
  if (lower > upper || lower == kInfinity || upper == -kInfinity) return {0, {}};
  return {lower, {{upper, Interval{lower, upper}.clamp(0), 0, 0, 0}}};
}

Piecewise Piecewise::huber(double threshold) {
  const Piece bowl{threshold, 0, 0, 0, 2};
  if (threshold == kInfinity) return {-kInfinity, {bowl}};
  if (threshold == 0) return {};
  const double height = square(threshold);
  return {
      -kInfinity,
      {{-threshold, -threshold, height, -2 * threshold, 0}, bowl, {kInfinity, threshold, height, 2 * threshold, 0}}};
}

bool Piecewise::is_smooth() const {
  for (Index k = 1; k < length(pieces); ++k) {
    const double left = pieces[k - 1].slope_at(start(k)), right = pieces[k].slope_at(start(k));
    const double terms = std::abs(pieces[k - 1].slope) + std::abs(pieces[k].slope) + std::abs(left);
    if (std::abs(left - right) > 1e-14 * terms) return false;
  }
  return lower == -kInfinity && upper() == kInfinity;
}

Interval Piecewise::slopes() const {
  return {lower > -kInfinity ? -kInfinity : pieces.front().slope_at(-kInfinity),
          upper() < kInfinity ? kInfinity : pieces.back().slope_at(kInfinity)};
}

Piecewise operator+(const Piecewise& f, const Piecewise& g) {
  return combine(f, g, [](Piecewise& result, double begin, double end, const Piece& a, const Piece& b) {
    const double share = a.curvature + b.curvature > 0 ? b.curvature / (a.curvature + b.curvature) : -1;
    const double centre = share < 0    ? (a.slope != 0   ? a.at
                                          : b.slope != 0 ? b.at
                                                         : 0)
                          : share == 1 ? b.at
                                       : a.at + share * (b.at - a.at);
    const double at = Interval{begin, end}.clamp(centre);
    extend(result,
           {end, at, a.value_at(at) + b.value_at(at), a.slope_at(at) + b.slope_at(at), a.curvature + b.curvature});
  });
}

Piecewise operator*(double weight, Piecewise f) {
  if (weight == 0 && !f.empty()) return Piecewise::indicator(f.lower, f.upper());
  for (Piece& piece : f.pieces) piece.value *= weight, piece.slope *= weight, piece.curvature *= weight;
  return f;
}

Piecewise of_affine(const Piecewise& f, double scale, double shift) {
  if (f.empty() || (scale == 1 && shift == 0)) return f;
  if (scale == 0) return shift >= f.lower && shift <= f.upper() ? Piecewise::line(0, f.value(shift)) : Piecewise{0, {}};
  const auto back = [&](double z) { return (z - shift) / scale + 0.0; };  // adding zero removes the sign of -0
  Piecewise result{back(scale > 0 ? f.lower : f.upper()), f.pieces};
  for (Index k = 0; k < length(f.pieces); ++k) {
    const Piece& piece = f.pieces[k];
    result.pieces[k] = {back(scale > 0 ? piece.end : f.start(k)), back(piece.at), piece.value, piece.slope * scale,
                        piece.curvature * square(scale)};
  }
  if (scale < 0) std::ranges::reverse(result.pieces);
  return result;
}

Piecewise maximum(const Piecewise& f, const Piecewise& g) {
  return combine(f, g, [](Piecewise& result, double begin, double end, const Piece& a, const Piece& b) {
    const double lead = a.value - b.value_at(a.at);
    if (a.slope == b.slope) return extend(result, until(lead >= 0 ? a : b, end));
    const double crossing = a.at + lead / (b.slope - a.slope) + 0.0;
    if (crossing > begin) extend(result, until(a.slope < b.slope ? a : b, std::min(crossing, end)));
    if (crossing < end) extend(result, until(a.slope < b.slope ? b : a, end));
  });
}

Piecewise compose(const Piecewise& outer, const Piecewise& inner) {
  Piecewise result{inner.lower, {}};
  for (Index k = 0; k < length(inner.pieces); ++k) {
    const Piece& line = inner.pieces[k];
    const Piecewise part =
        of_affine(outer, line.slope, line.value_at(0)) + Piecewise::indicator(inner.start(k), line.end);
    for (const Piece& piece : part.pieces) extend(result, piece);
  }
  return result;
}

Piecewise conjugate(const Piecewise& f) {
  Piecewise result{f.slopes().lower, {}};
  // A point z where f has a corner or an edge becomes a line of slope z, and a parabola becomes a parabola.
  const auto add_line = [&](const Piece& piece, double z, double end) {
    const double y = piece.slope_at(z);
    extend(result, {end, y, y * z - piece.value_at(z), z, 0});
  };
  for (Index k = 0; k < length(f.pieces); ++k) {
    const Piece& piece = f.pieces[k];
    if (f.start(k) > -kInfinity) add_line(piece, f.start(k), piece.slope_at(f.start(k)));
    if (piece.curvature > 0) {
      extend(result, {piece.slope_at(piece.end), piece.slope, piece.slope * piece.at - piece.value, piece.at,
                      1 / piece.curvature});
    }
  }
  if (f.upper() < kInfinity) add_line(f.pieces.back(), f.upper(), kInfinity);
  if (result.empty()) add_line(f.pieces[0], f.pieces[0].at, f.pieces[0].slope);
  return result;
}

}  // namespace sartor
