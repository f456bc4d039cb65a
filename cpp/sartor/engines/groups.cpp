#include "sartor/engines/groups.h"

#include "sartor/functions/norm2.h"
#include "sartor/operators/bulk.h"
#include "sartor/operators/submatrix.h"

namespace sartor {
namespace {

constexpr Index kLargestGroup = 300;

// Whether the copies of the bulk lie one below another, and its variables are in no other block.
bool has_plain_copies(const Operator& a) {
  const Block& bulk = bulk_of(a);
  if (bulk.matrix.is_lazy()) return false;
  if (bulk.copies == 1) return true;
  const Vector elsewhere = without_bulk(a).transposed_times(Vector::Ones(a.rows), Entries::absolute);
  return bulk.rows.consecutive() && bulk.rows.size() == a.rows &&
         largest(bulk.columns.read(elsewhere, Entries::absolute)) == 0;
}

}  // namespace

bool Groups::has_simple_prox(std::span<const int> group) const {
  const double ridge = losses.penalties()[group[0]].pieces[0].curvature;
  const auto is_cone = [](double end) { return end == 0 || std::isinf(end); };
  return std::ranges::all_of(group, [&](int j) {
    const Piecewise& g = losses.penalties()[j];
    return is_cone(g.lower) && std::ranges::all_of(g.pieces, [&](const Piece& piece) {
             return is_cone(piece.end) && piece.curvature == ridge;
           });
  });
}

bool Groups::add_norms(const StandardForm& model, const Term& term, std::vector<char>& taken) {
  const Index count = term.function().groups;
  const Submatrix block(model.a, sequence(term.size(), term.offset), sequence(model.columns()));
  if (term.function().width > kLargestGroup || largest(part(model.b, term)) > 0 ||
      block.extent(0, term.size()).entries > 2.0 * term.size() + 1e6)
    return false;
  const Sparse rows = block.to_sparse();
  for (Index g = 0; g < count; ++g) {
    for (Index i = g; i < term.size(); i += count) {
      if (rows.count(i) != 1 || term.tilt(i) != 0) return false;
      const int j = rows.index[rows.start[i]];
      const double factor = rows.value[rows.start[i]];
      if (factor == 0 || std::abs(factor) != std::abs(rows.value[rows.start[g]]) || std::exchange(taken[j], true))
        return false;
      members_.push_back(j), norm_rows_.push_back({term.offset + i, j, factor});
    }
    starts_.push_back(static_cast<int>(members_.size()));
    strengths.push_back(term.weight(g) * std::abs(rows.value[rows.start[g]]));
    if (!has_simple_prox((*this)[size() - 1])) return false;
  }
  return true;
}

std::optional<Groups> Groups::of(const StandardForm& model) {
  const auto is_loss = [](const Term& term) { return term.function().elementwise() && term.function().smooth(); };
  const auto fits = [&](const Term& term) { return is_loss(term) || is_norm2(term.function()); };
  if (!model.q.empty() || !std::ranges::all_of(model.terms, fits) || std::ranges::all_of(model.terms, is_loss))
    return {};
  Groups groups;
  StandardForm& losses = groups.losses;
  losses.penalty = model.penalty, losses.q = model.q;
  std::vector<char> taken(model.columns(), false);
  for (const Term& term : model.terms) {
    if (!is_loss(term) && !groups.add_norms(model, term, taken)) return {};
    if (!is_loss(term)) continue;
    losses.terms.push_back(term), losses.terms.back().offset = length(groups.loss_rows_);
    for (Index i = 0; i < term.size(); ++i) groups.loss_rows_.push_back(static_cast<int>(term.offset + i));
  }
  for (int j = 0; j < model.columns(); ++j) {
    if (!taken[j])
      groups.members_.push_back(j), groups.starts_.push_back(groups.starts_.back() + 1), groups.strengths.push_back(0);
  }
  losses.a = {length(groups.loss_rows_), model.columns(), {}};
  losses.b = gather(model.b, groups.loss_rows_), losses.penalty.offset = losses.rows();
  const Sparse chosen = Sparse::selection(groups.loss_rows_, model.rows());
  for (const Block& block : model.a.blocks) {
    for (Block& kept : product(chosen, block)) losses.a.blocks.push_back(std::move(kept));
  }
  if (losses.a.empty() || !has_plain_copies(losses.a)) return {};
  return groups;
}

Iterate Groups::complete(const Iterate& of_losses) const {
  const Index rows = length(loss_rows_) + length(norm_rows_);
  Iterate point{of_losses.x, Vector(rows), Vector(rows), of_losses.aty, Vector::Zero(of_losses.x.size())};
  scatter(of_losses.y, loss_rows_, point.y), scatter(of_losses.z, loss_rows_, point.z);
  for (const auto [row, j, factor] : norm_rows_) {
    const double supplied = pull(j, point.x[j], point.aty[j]);
    point.z[row] = factor * point.x[j], point.y[row] = supplied / factor, point.aty[j] += supplied;
  }
  return point;
}

}  // namespace sartor
