#include "sartor/kernels/kernel.h"

#include "sartor/linalg/negative_exp.h"

namespace sartor {
namespace {

using Form = Kernel::Form;

void raise(Span base, int power) {
  if (power == 1) return;
  const Vector once = power % 2 ? Vector(base) : Vector();
  base = base.cwiseAbs2();
  raise(base, power / 2);
  if (power % 2) base.array() *= once.array();
}

}  // namespace

KernelTiles::KernelTiles(Kernel kernel, const Points& left, const Points& right) : kernel_(std::move(kernel)) {
  for (const Kernel& part : kernel_.parts) parts_.emplace_back(part, left, right);
  if (parts_.empty()) comparison_.emplace(left, right, kernel_.measure, kernel_.scales);
  if (!(ceiling() < 1e300) || (comparison_ && !(comparison_->reach() < 1e300)))
    throw InputError("the kernel overflows on these points: scale them down");
}

// No entry is larger.
double KernelTiles::ceiling() const {
  double most = kernel_.form == Form::sum ? 0 : 1;
  for (const KernelTiles& part : parts_)
    most = kernel_.form == Form::sum ? most + part.ceiling() : most * part.ceiling();
  if (kernel_.form == Form::polynomial)
    most = std::pow(kernel_.gamma * comparison_->reach() + kernel_.shift, kernel_.power);
  return kernel_.factor * most;
}

double KernelTiles::cost() const {
  double total = comparison_ ? 0.7 + comparison_->cost() : 0.1;
  for (const KernelTiles& part : parts_) total += part.cost();
  return total;
}

void KernelTiles::apply_form(Span measures) const {
  if (kernel_.form == Form::exponential) return negative_exp(measures, kernel_.gamma);
  auto t = measures.array();
  t *= kernel_.gamma;
  if (kernel_.form == Form::matern) {
    t = (2 * kernel_.power * t).min(1e6).sqrt();
    const Eigen::ArrayXd front = 1 + t * ((kernel_.power > 1 ? 1.0 : 0.0) + (kernel_.power > 2 ? 1.0 / 3 : 0.0) * t);
    negative_exp(measures);
    t *= front;
  } else if (kernel_.form == Form::inverse_power && kernel_.power == 0.5) {
    t = (1 + t).sqrt().inverse();
  } else if (kernel_.form == Form::inverse_power) {
    t = kernel_.power * (1 + t).log();
    negative_exp(measures);
  } else if (kernel_.form == Form::polynomial) {
    t += kernel_.shift;
    raise(measures, static_cast<int>(kernel_.power));
  } else {
    for (double& value : measures) value = value == 0;
  }
}

void KernelTiles::fill(Chosen rows, Chosen columns, DenseSpan out) const {
  if (comparison_) {
    comparison_->fill(rows, columns, out);
    for (Index j = 0; j < out.cols(); ++j) apply_form(out.col(j));
  } else {
    parts_[0].fill(rows, columns, out);
    Dense other(out.rows(), out.cols());
    for (const KernelTiles& part : std::span(parts_).subspan(1)) {
      part.fill(rows, columns, other);
      kernel_.form == Form::sum ? void(out += other) : void(out.array() *= other.array());
    }
  }
  if (kernel_.factor != 1) out *= kernel_.factor;
}

}  // namespace sartor
