// The multiplier of each row, and the best change of one while the others stay.
#pragma once

#include <deque>

#include "sartor/problem/standard_form.h"

namespace sartor {

class RowDuals {
 public:
  // A change of multiplier i changes its own row's argument by -stiffness[i] times as much. `x` and `y` may be empty.
  RowDuals(const StandardForm& model, const Vector& stiffness, const Vector& x, const Vector& y) : model_(model) {
    rows_.reserve(model.rows());
    for (const Term& term : model.terms) {
      const auto add = [&](const Piecewise* dual, Index k) {
        const Index i = term.offset + k;
        const double weight = term.weight(k), own = ((y.size() ? y[i] : 0) - term.tilt(k)) / weight;
        rows_.push_back({dual, dual ? dual->inside(own) : own, weight, term.tilt(k), weight * stiffness[i]});
      };
      if (const PiecewiseTable* table = table_of(term)) {
        table->for_runs(0, term.size(), [&](const Piecewise& f, Index begin, Index end) {
          const Piecewise* dual = &conjugates_.emplace_back(conjugate(f));
          for (Index k = begin; k < end; ++k) add(dual, k);
        });
      } else {
        for (Index k = 0; k < term.size(); ++k) add(nullptr, k);
        term.function().slopes(0, Eigen::Map<Vector>(&slopes_.lower, 1), Eigen::Map<Vector>(&slopes_.upper, 1));
      }
    }
    if (std::ranges::all_of(model.terms, table_of)) return;
    const Vector z = x.size() ? model.arguments(x) : model.b;
    for (Index i = 0; i < z.size(); ++i) rows_[i].at = z[i];
    follow_curves();
  }

  Vector multipliers() const {
    return Vector::NullaryExpr(length(rows_), [&](Index i) { return rows_[i].tilt + rows_[i].weight * rows_[i].own; });
  }
  const void* address(Index i) const { return &rows_[i]; }

  // How far z is from where the multiplier is a subgradient: negative well inside a straight piece of the loss.
  double violation(Index i, double z) const {
    const Row& row = rows_[i];
    if (!row.dual) return std::abs(z - row.at - row.stiffness * (row.slope - row.own)) + 1e-300;
    const Interval fitting = row.dual->subgradients(row.own);
    return std::max(fitting.lower - z, z - fitting.upper);
  }

  // Returns the change of the multiplier, and adds an estimate of the row's Fenchel-Young gap before it.
  double improve(Index i, double z, double violation, double& gap) {
    Row& row = rows_[i];
    const double before = row.own;
    row.dual ? on_pieces(row, z, violation, gap) : on_tangent(row, z, violation, gap);
    return row.weight * (row.own - before);
  }

  // Repeats a share of each multiplier's change since the last call, where all losses are piecewise. One that would
  // pass a corner stops there, and calls fell_short(its row, by how much).
  void push_on(double share, auto fell_short) {
    if (earlier_.size() == 0) earlier_.setZero(length(rows_));
    for (Index i = 0; i < earlier_.size(); ++i) {
      Row& row = rows_[i];
      const double wanted = row.own + share * (row.own - std::exchange(earlier_[i], row.own));
      if (wanted != row.own && (row.own = row.dual->reach(row.own).clamp(wanted)) != wanted)
        fell_short(i, row.weight * (wanted - row.own));
    }
  }

  // A loss that is not piecewise is seen through a parabola, which this moves to where the last step led. All rows at
  // once cost a small part of what one at a time would.
  void follow_curves() {
    for (const Term& term : model_.terms) {
      if (table_of(term)) continue;
      const Vector none = Vector::Zero(Function::kStrip);
      Vector at(Function::kStrip), prox = at, slope = at, curvature = at;
      Coupling coupling;
      for (Index first = 0; first < term.size(); first += Function::kStrip) {
        const Index count = std::min(Function::kStrip, term.size() - first);
        Row* rows = &rows_[term.offset + first];
        for (Index k = 0; k < count; ++k) at[k] = rows[k].at;
        term.function().envelope(first, at.head(count), none.head(count),
                                 {prox.head(count), slope.head(count), curvature.head(count), coupling});
        for (Index k = 0; k < count; ++k) rows[k].slope = slope[k], rows[k].curvature = curvature[k];
      }
    }
  }

 private:
  // One cache line, in the units of the function without its weight and tilt.
  struct alignas(64) Row {
    const Piecewise* dual;  // the function's conjugate, if that is piecewise
    double own, weight, tilt, stiffness;
    double at = 0, slope = 0, curvature = 0;  // otherwise its parabola
  };

  static void on_pieces(Row& row, double z, double violation, double& gap) {
    const double next = row.dual->minimiser(row.own, -z, row.stiffness);
    const Piece& piece = row.dual->piece_at(next);
    const double room = next > row.own ? row.dual->upper() - row.own : row.own - row.dual->lower;
    const double ahead = piece.curvature > 0 ? violation / (2 * piece.curvature)
                         : room < kInfinity  ? room
                                             : std::abs(next);
    gap += row.weight * violation * std::min(room, ahead), row.own = next;
  }

  // One Newton step towards the prox. The argument is a pure number, so the parabola holds for a move of about one.
  void on_tangent(Row& row, double z, double violation, double& gap) const {
    const double excess = z - row.at - row.stiffness * (row.slope - row.own), limit = 2 + std::abs(row.at) / 2;
    const double move = Interval{-limit, limit}.clamp(excess / (1 + row.stiffness * row.curvature));
    gap += row.weight * (row.curvature * square(violation) / 2 + std::abs((row.slope - row.own) * move));
    row.own = slopes_.clamp(row.slope + row.curvature * move), row.at += move;
  }

  const StandardForm& model_;
  std::deque<Piecewise> conjugates_;
  std::vector<Row> rows_;
  Vector earlier_;
  Interval slopes_{};  // of the one loss that is not piecewise
};

}  // namespace sartor
