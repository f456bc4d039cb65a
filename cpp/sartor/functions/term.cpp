#include "sartor/functions/term.h"

#include "sartor/linalg/runtime.h"

namespace sartor {
namespace {

// Stands for a weight of zero, which keeps the function's domain and needs no case of its own.
constexpr double kNoWeight = 1e-100;

}  // namespace

Term::Term(std::shared_ptr<const Function> function, const Vector& weight, Vector tilt)
    : function_(std::move(function)), tilt_(std::move(tilt)) {
  if ((weight.array() != 1).any()) weight_ = weight.cwiseMax(kNoWeight).replicate(function_->width, 1);
  if ((tilt_.array() == 0).all()) tilt_ = Vector();
}

Term Term::domain_only() const {
  Term other(function_, Vector::Zero(function_->groups));
  other.offset = offset;
  return other;
}

Term Term::with_function(std::shared_ptr<const Function> function) const {
  Term other = *this;
  other.function_ = std::move(function);
  return other;
}

// Calls job(first, count, groups).
template <class Job>
void Term::in_strips(double nanoseconds_each, Job job) const {
  if (size() == 0) return;
  if (!function_->elementwise()) return job(Index{0}, size(), function_->groups);
  parallel_ranges(size(), nanoseconds_each * size(), [&](Index begin, Index share) {
    for (Index first = begin; first < begin + share; first += Function::kStrip) {
      const Index count = std::min(Function::kStrip, begin + share - first);
      job(first, count, count);
    }
  });
}

void Term::weigh_groups(Span by_group, View z) const {
  const Index groups = by_group.size();
  if (weight_.size()) {
    const auto weights = weight_.head(groups).array();
    by_group =
        (weights > kNoWeight).select(by_group.array() * weights, (by_group.array() < kInfinity).select(0, by_group));
  }
  if (tilt_.size() == 0) return;
  for (Index first = 0; first < size(); first += groups) {
    by_group += tilt_.segment(first, groups).cwiseProduct(z.segment(first, groups));
  }
}

Vector Term::unweighted(View y, Index first) const {
  Vector own = y;
  if (tilt_.size()) own -= tilt_.segment(first, y.size());
  if (weight_.size()) own.array() /= weight_.segment(first, y.size()).array();
  return own;
}

Vector Term::values(View z) const {
  Vector out(function_->groups);
  in_strips(1, [&](Index first, Index count, Index groups) {
    function_->values(first, z.segment(first, count), out.segment(first, groups));
  });
  weigh_groups(out, z);
  return out;
}

Vector Term::conjugates(View y) const {
  Vector out(function_->groups);
  in_strips(2, [&](Index first, Index count, Index groups) {
    // Undoing the weight and the tilt can round a subgradient to just outside its set.
    Vector own = unweighted(y.segment(first, count), first), lower(count), upper(count);
    function_->slopes(first, lower, upper);
    Vector slack = 1e-14 * own.cwiseAbs();
    for (Index i = 0; tilt_.size() && i < count; ++i)
      slack[i] += 1e-14 * std::abs(tilt_[first + i]) / weight(first + i);
    for (Index i = 0; i < count; ++i) {
      const double inside = std::min(std::max(own[i], lower[i]), upper[i]);
      own[i] = std::abs(inside - own[i]) <= slack[i] ? inside : own[i];
    }
    function_->conjugates(first, own, out.segment(first, groups));
  });
  if (weight_.size() == 0) return out;
  out.array() *= weight_.head(out.size()).array();
  // With a weight of zero the term is an indicator, whose conjugate at zero is zero even if the function's is infinite.
  if (function_->elementwise() && weight_.minCoeff() == kNoWeight)
    out = (weight_.array() == kNoWeight && unweighted(y, 0).array() == 0).select(0, out);
  return out;
}

void Term::envelope(View v, View step, Envelope out) const {
  Coupling coupling;
  in_strips(1.5, [&](Index first, Index count, Index) {
    Envelope own{out.prox.segment(first, count), out.slope.segment(first, count), out.curvature.segment(first, count),
                 coupling};
    double stack[2 * Function::kStrip];
    Vector heap(count > Function::kStrip ? 2 * count : 0);
    Eigen::Map<Vector> shifted(heap.size() ? heap.data() : stack, count), scaled(shifted.data() + count, count);
    const auto steps = step.segment(first, count), points = v.segment(first, count);
    if (tilt_.size()) shifted = points - steps.cwiseProduct(tilt_.segment(first, count));
    if (weight_.size()) scaled = steps.cwiseProduct(weight_.segment(first, count));
    function_->envelope(first, tilt_.size() ? View(shifted) : View(points), weight_.size() ? View(scaled) : View(steps),
                        own);
    if (weight_.size()) {
      own.slope.array() *= weight_.segment(first, count).array();
      own.curvature.array() *= weight_.segment(first, count).array();
    }
    if (tilt_.size()) own.slope += tilt_.segment(first, count);
  });
  if (coupling.empty()) return;
  if (weight_.size()) coupling.scale(weight_);
  out.coupling.append(std::move(coupling), offset);
}

void Term::domain(Span lower, Span upper) const {
  in_strips(0.3, [&](Index first, Index count, Index) {
    function_->domain(first, lower.segment(first, count), upper.segment(first, count));
  });
}

void Term::slopes(Span lower, Span upper) const {
  in_strips(0.3, [&](Index first, Index count, Index) {
    function_->slopes(first, lower.segment(first, count), upper.segment(first, count));
  });
  if (weight_.size()) lower.array() *= weight_.array(), upper.array() *= weight_.array();
  if (tilt_.size()) lower += tilt_, upper += tilt_;
}

void Term::project(Span z) const {
  if (function_->smooth()) return;
  in_strips(0.5, [&](Index first, Index count, Index) { function_->project(first, z.segment(first, count)); });
}

Vector Term::recessions(View d, View slack) const {
  Vector out(function_->groups);
  in_strips(1, [&](Index first, Index count, Index groups) {
    function_->recessions(first, d.segment(first, count), slack.segment(first, count), out.segment(first, groups));
  });
  weigh_groups(out, (d.array().abs() <= slack.array()).select(0, d).matrix());
  return out;
}

double Term::support(Span y) const {
  double total = 0;
  in_strips(0, [&](Index first, Index count, Index) { total += function_->support(first, y.segment(first, count)); });
  return total;
}

Vector Term::shrinkages(View y) const {
  Vector out(function_->groups);
  in_strips(0, [&](Index first, Index count, Index groups) {
    function_->shrinkages(first, unweighted(y.segment(first, count), first), out.segment(first, groups));
  });
  return out;
}

Vector Term::distances(View z) const {
  Vector out(size());
  in_strips(1, [&](Index first, Index count, Index) {
    function_->distances(first, z.segment(first, count), out.segment(first, count));
  });
  return out;
}

Vector Term::energies(View distance) const {
  Vector out(size());
  in_strips(1, [&](Index first, Index count, Index) {
    function_->energies(first, distance.segment(first, count), out.segment(first, count));
  });
  if (weight_.size()) out = (weight_.array() > kNoWeight).select(out.cwiseProduct(weight_), 0);
  if (tilt_.size()) out += tilt_.cwiseAbs().cwiseProduct(distance);
  return out;
}

}  // namespace sartor
