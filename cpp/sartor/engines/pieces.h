// A model's piecewise terms as bounded displacements. Each argument is a base point plus one displacement for each
// piece of its function. By convexity the cheaper pieces fill first, so their costs add up to the function.
#pragma once

#include "sartor/problem/standard_form.h"

namespace sartor {

// The pieces of all arguments, and the finite ends of those pieces.
struct Pieces {
  using Array = Eigen::ArrayXd;

  Indices argument, piece_of_end;
  Array slope, curvature;  // at a displacement of zero
  Array side, end;         // an end's slack is side * (displacement - end)
  Vector base;

  explicit Pieces(const StandardForm& model) : base(model.rows() + model.columns()) {
    std::vector<double> slopes, curvatures, sides, ends;
    model.for_all_terms([&](const Term& term) {
      table_of(term)->for_runs(0, term.size(), [&](const Piecewise& f, Index begin, Index stop) {
        const double anchor = f.pieces.size() > 1 ? f.pieces[0].end : f.pieces[0].at;
        for (Index i = begin; i < stop; ++i) {
          base[term.offset + i] = anchor;
          for (Index k = 0; k < length(f.pieces) && f.lower < f.upper(); ++k) {
            const Piece& piece = f.pieces[k];
            const double origin = Interval{f.start(k), piece.end}.clamp(anchor);
            for (const auto& [sign, edge] : {std::pair(1.0, f.start(k)), std::pair(-1.0, piece.end)}) {
              if (!std::isfinite(edge)) continue;
              piece_of_end.push_back(static_cast<int>(argument.size())), sides.push_back(sign),
                  ends.push_back(edge - origin);
            }
            argument.push_back(static_cast<int>(term.offset + i));
            slopes.push_back(term.weight(i) * piece.slope_at(origin) + term.tilt(i));
            curvatures.push_back(term.weight(i) * piece.curvature);
          }
        }
      });
    });
    slope = as_array(slopes), curvature = as_array(curvatures), side = as_array(sides), end = as_array(ends);
  }

  static Array as_array(const std::vector<double>& values) {
    return Eigen::Map<const Array>(values.data(), length(values));
  }
  static Array sum_by(const Indices& owner, const Array& values, Index count) {
    Array sums = Array::Zero(count);
    for (Index k = 0; k < values.size(); ++k) sums[owner[k]] += values[k];
    return sums;
  }
  Array over_pieces(const Array& values) const { return sum_by(argument, values, base.size()); }
  Array over_ends(const Array& values) const { return sum_by(piece_of_end, values, slope.size()); }
  Array at_pieces(const Vector& values) const { return gather(values, argument); }
  Array at_ends(const Array& values) const { return gather(values.matrix(), piece_of_end); }
};

}  // namespace sartor
