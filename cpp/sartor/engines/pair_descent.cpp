#include "sartor/engines/pair_descent.h"

#include <random>

#include "sartor/linalg/runtime.h"

namespace sartor {
namespace {

using Array = Eigen::ArrayXd;

Index place_of(const Array& values, double value) { return std::ranges::find(values, value) - values.begin(); }

// Each variable is measured by what it adds to the row.
class Exchange {
 public:
  explicit Exchange(BlockQp& qp)
      : qp_(qp),
        unit_(qp.normals.row(0).cwiseInverse()),
        diagonal_(qp.hessian.diagonal().array() * unit_.square()),
        rise_(unit_.size()),
        fall_(unit_.size()) {
    for (Index k = 0; k < unit_.size(); ++k) read_slopes(k);
    look();
  }

  double violation() const { return highest_ - lowest_; }

  // Meets the row by the cheapest single moves, if the block can.
  bool repair() {
    double missing = qp_.rows.allowed[0].lower - qp_.z[0];
    for (Index moves = 0; missing != 0; ++moves) {
      if (!std::isfinite(missing > 0 ? lowest_ : highest_) || moves > unit_.size()) return false;
      const Move move = way(missing > 0 ? cheapest() : place_of(lowering_, highest_), missing > 0 ? 1 : -1);
      const double amount = std::min(std::abs(missing), move.room);
      take(move, amount), look();
      missing -= move.sign * amount, qp_.z[0] += move.sign * amount;
    }
    return true;
  }

  // The variable that is cheapest to raise, and the partner that gains most with it.
  bool step() {
    const Index i = cheapest();
    const auto bends = diagonal_ + diagonal_[i] - 2 * unit_[i] * unit_ * qp_.hessian.col(i).array();
    gains_ = (lowering_ - lowest_).max(0.0).square() / bends.max(1e-12 * diagonal_[i] + 1e-150);
    const Index j = place_of(gains_, gains_.maxCoeff());
    if (j == gains_.size() || j == i) return false;
    const Move up = way(i, 1), down = way(j, -1);
    const double bend = std::max(bends(j), 0.0) + up.curvature + down.curvature;
    const double amount = std::min({(lowering_[j] - lowest_) / bend, up.room, down.room});
    if (!(amount > 0 && amount < kInfinity)) return false;
    take(up, amount), take(down, amount), look();
    return true;
  }

  void set_multiplier() {
    const double middle = lowest_ == kInfinity ? highest_ : highest_ == -kInfinity ? lowest_ : (lowest_ + highest_) / 2;
    if (std::isfinite(middle)) qp_.y[0] = -middle;
  }

 private:
  struct Move {
    Index place;
    double sign, end, room, curvature;
  };

  Index cheapest() const { return place_of(raising_, lowest_); }

  void read_slopes(Index k) {
    const Interval slopes = qp_.penalties[k]->subgradients(qp_.x[k]);
    std::tie(fall_[k], rise_[k]) = std::minmax({slopes.lower * unit_[k], slopes.upper * unit_[k]});
  }

  void look() {
    raising_ = qp_.gradient.array() * unit_ + rise_, lowering_ = qp_.gradient.array() * unit_ + fall_;
    lowest_ = raising_.minCoeff(), highest_ = lowering_.maxCoeff();
  }

  // Along the piece that the variable is on, or would enter.
  Move way(Index k, double sign) const {
    const Piecewise& g = *qp_.penalties[k];
    const Piece* piece = &g.piece_at(qp_.x[k]);
    const bool upward = sign * unit_[k] > 0;
    if (upward && qp_.x[k] == piece->end && piece != &g.pieces.back()) ++piece;
    const double end = upward ? piece->end : g.start(piece - g.pieces.data());
    return {k, sign, end, std::abs((end - qp_.x[k]) / unit_[k]), piece->curvature * square(unit_[k])};
  }

  // A remnant of rounding would leave the variable free beside its corner.
  void take(const Move& move, double amount) {
    const Index k = move.place;
    const double next = amount >= (1 - 1e-14) * move.room ? move.end : qp_.x[k] + move.sign * amount * unit_[k];
    qp_.gradient += (next - qp_.x[k]) * qp_.hessian.col(k), qp_.x[k] = next;
    read_slopes(k);
  }

  BlockQp& qp_;
  const Array unit_, diagonal_;
  Array rise_, fall_;         // the penalty's slopes on the two sides; infinite at a bound
  Array raising_, lowering_;  // the same with the gradient
  Array gains_;
  double lowest_ = 0, highest_ = 0;
};

}  // namespace

bool allows_exchange(const FewRows& rows) {
  if (rows.size() != 1 || rows.allowed[0].lower != rows.allowed[0].upper) return false;
  return rows.normals.cwiseAbs().minCoeff() > 1e-6 * rows.normals.cwiseAbs().maxCoeff();
}

void meet_equality(const StandardForm& model, const FewRows& rows, Vector& x) {
  double missing = rows.allowed[0].lower - model.arguments(x)[0];
  if (missing == 0) return;
  Indices order = sequence(x.size());
  std::ranges::shuffle(order, std::minstd_rand());
  for (const int j : order) {
    const double wanted = x[j] + missing / rows.normals(j, 0), next = model.penalties()[j].inside(wanted);
    missing -= (next - std::exchange(x[j], next)) * rows.normals(j, 0);
    if (next == wanted) return;
  }
}

bool exchange_until(BlockQp& qp, double factor, double budget) {
  if (qp.x.size() < 2) return false;
  Exchange exchange(qp);
  if (!exchange.repair()) return false;
  const double goal = factor * exchange.violation(), most = 2 * qp.x.size() + budget / (100 + 1.5 * qp.x.size());
  for (Index steps = 1; exchange.violation() > std::max(goal, 0.0) && steps < most && exchange.step(); ++steps) {
    if (steps % 256 == 0) checkpoint();
  }
  exchange.set_multiplier();
  return exchange.violation() <= std::max(goal, 0.0);
}

}  // namespace sartor
