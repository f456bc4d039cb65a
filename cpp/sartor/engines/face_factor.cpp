#include "sartor/engines/face_factor.h"

#include "sartor/linalg/runtime.h"

namespace sartor {

FaceFactor::Change FaceFactor::change_to(const Indices& free, const Vector& added) const {
  const Index size = length(members_);
  if (size == 0 || free.empty()) return {{}, {}, kInfinity};
  const Indices place = places_of(free, 1 + std::max(std::ranges::max(free), std::ranges::max(members_)));
  std::vector<char> kept(free.size(), false);
  Change change{{}, {}, 0};
  for (int slot = 0; slot < size; ++slot) {
    if (members_[slot] < 0) continue;
    const int k = place[members_[slot]];
    if (k >= 0 && added[k] == added_[slot]) {
      kept[k] = true;
    } else {
      change.leaving.push_back(slot), change.cost += 0.15 * square(size - slot) + 20 * size;
    }
  }
  change.entering = where(length(free), [&](Index k) { return !kept[k]; });
  const double count = length(change.entering);
  change.cost += fresh_cost(count) + size * (size + count) * (0.2 + kProductCost * count) + 4 * size * count;
  // Empty slots slow down every solve.
  if (size + count > 1.25 * length(free) + 8) change.cost = kInfinity;
  return change;
}

double FaceFactor::cost(const Indices& free, const Vector& added) const {
  return std::min(change_to(free, added).cost, fresh_cost(free.size()));
}

void FaceFactor::cover(DenseView hessian, const Indices& free, const Vector& added) {
  Change change = change_to(free, added);
  if (change.cost > fresh_cost(free.size())) clear(), change = {{}, sequence(length(free)), 0};
  for (const int slot : change.leaving) drop(slot);
  const Vector own = gather(added, change.entering);
  for (int& k : change.entering) k = free[k];
  if (!change.entering.empty()) append(hessian, change.entering, own);
}

void FaceFactor::append(DenseView hessian, const Indices& more, const Vector& added) {
  Indices members = std::exchange(members_, {});  // an interruption leaves nothing to trust
  const Index known = length(members), count = length(more), size = known + count;
  if (factor_.rows() < size) {
    const Index room = factor_.size() > 0 ? size + size / 2 : size;
    if (known == 0) factor_ = Dense();
    Dense grown = allocate(room, room);
    for (Index j = 0; j < known; ++j) grown.col(j).segment(j, known - j) = factor_.col(j).segment(j, known - j);
    factor_ = std::move(grown);
  }
  auto corner = factor_.block(known, known, count, count);
  Dense border = allocate(known, count);
  for (Index k = 0; k < count; ++k) {
    for (Index l = 0; l < known; ++l) border(l, k) = members[l] < 0 ? 0 : hessian(members[l], more[k]);
    for (Index l = k; l < count; ++l) corner(l, k) = hessian(more[l], more[k]);
    corner(k, k) = (corner(k, k) + added[k]) * (1 + 1e-12);
  }
  const Vector diagonal = corner.diagonal();
  solve_lower(factor_.topLeftCorner(known, known), border);
  factor_.block(known, 0, count, known) = border.transpose();
  add_outer(corner, -1, border, true);
  factor_signed(corner);
  needs_precision_ |= !tolerates_rough(corner, diagonal);

  added_.resize(known), added_.insert(added_.end(), added.begin(), added.end());
  members.insert(members.end(), more.begin(), more.end()), members_ = std::move(members);
}

// The slot's column is rotated into those after it.
void FaceFactor::drop(Index slot) {
  const Index size = length(members_);
  double* __restrict spare = factor_.col(slot).data();
  for (Index j = slot + 1; j < size; ++j) {
    if (spare[j] == 0) continue;
    double* __restrict column = factor_.col(j).data();
    const double reach = std::sqrt(square(column[j]) + square(spare[j])), cos = column[j] / reach,
                 sin = spare[j] / reach;
    for (Index i = j; i < size; ++i) {
      const double own = column[i];
      column[i] = cos * own + sin * spare[i], spare[i] = cos * spare[i] - sin * own;
    }
  }
  std::fill(spare + slot, spare + size, 0.0), spare[slot] = 1;
  factor_.row(slot).head(slot).setZero();
  members_[slot] = -1;
}

void FaceFactor::solve(Vector& rhs) const { solve_signed(factor_.topLeftCorner(rhs.size(), rhs.size()), 0, rhs); }

}  // namespace sartor
