#include "sartor/engines/stand_in.h"

namespace sartor {
namespace {

// The variables that meet nothing but a parabola leave by a Schur complement. For an intercept, that centres the data:
// what remains is then well conditioned, however far the columns' means are from zero.
class Elimination {
 public:
  Elimination(const StandardForm& model, Expansion far) {
    const std::vector<char> tied = tied_variables(model);
    Indices gone, kept;  // places among the expansion's columns
    for (int k = 0; const int j : far.columns) {
      const Piecewise& g = model.penalties()[j];
      const bool leaves = !tied[j] && g.pieces.size() == 1 && g.is_smooth();
      far.gradient[k] += model.penalty.tilt(j) + (leaves ? g.pieces[0].slope_at(far.x[j]) : 0);
      far.hessian(k, k) += leaves ? g.pieces[0].curvature : 0;
      (leaves ? gone : kept).push_back(k++), (leaves ? gone_ : columns).push_back(j);
    }
    factor_ = far.hessian(gone, gone), coupling_ = far.hessian(gone, kept), pull_ = gather(far.gradient, gone);
    hessian = far.hessian(kept, kept);
    factor_signed(factor_);
    solve_lower(factor_, coupling_), solve_lower(factor_, pull_);
    add_outer(hessian, -1, coupling_, true), symmetrise(hessian);
    gradient = gather(far.gradient, kept) - coupling_.transpose() * pull_;
  }

  // Puts the values of `columns` in x, and moves the other variables to suit them.
  void complete(const Vector& values, Vector& x) const {
    Vector step = pull_ + coupling_ * (values - gather(x, columns));
    solve_upper(factor_, step);
    scatter(gather(x, gone_) - step, gone_, x), scatter(values, columns, x);
  }

  Indices columns;  // that remain
  Vector gradient;  // with the model's linear cost
  Dense hessian;

 private:
  Indices gone_;
  Dense factor_, coupling_;
  Vector pull_;
};

// The model on some columns, with one more quadratic, and with `tilt` as its linear cost.
StandardForm restricted(StandardForm model, const Indices& columns, Dense hessian, Vector tilt) {
  const Index count = length(columns);
  const Indices place = places_of(columns, model.columns());
  model.oracle = nullptr, model.constant = 0, model.a.columns = model.q.rows = model.q.columns = count;
  for (Block& block : model.a.blocks) block.columns.renumber(place);
  for (Block& block : model.q.blocks) block.rows.renumber(place), block.columns.renumber(place);
  for (StandardForm::Owner& owner : model.owners) owner.column = place[owner.column];
  model.q.blocks.push_back({Matrix(std::move(hessian)), {0, count}, {0, count}});
  PiecewiseTable penalties;
  for (const int j : columns) penalties.push(model.penalties()[j]);
  model.penalty = Term(std::make_shared<PiecewiseFunction>(std::move(penalties)), {}, std::move(tilt));
  model.penalty.offset = model.rows();
  return model;
}

}  // namespace

std::vector<char> tied_variables(const StandardForm& model) {
  std::vector<char> tied(model.columns(), false);
  for (const Operator* map : {&model.a, &model.q}) {
    for (const Block& block : map->blocks) {
      for (Index k = 0; k < block.columns.size(); ++k) tied[block.columns[k]] = true;
    }
  }
  return tied;
}

std::optional<Iterate> solve_stand_in(const StandardForm& model, Expansion far, Vector y, double size,
                                      double tolerance) {
  Vector x = far.x;
  Elimination rest(model, std::move(far));
  Iterate point;
  if (!rest.columns.empty() || model.rows() > 0) {
    const Vector start = gather(x, rest.columns), pull = rest.hessian * start;
    // The stand-in's value can dwarf the model's, and its tolerance is relative to that.
    const double flattery = 1 + start.dot(pull) / (size + 1e-300);
    const StandardForm near = restricted(model, rest.columns, std::move(rest.hessian), rest.gradient - pull);
    point = model.oracle->solve_here(near, start, std::move(y), std::max(tolerance / flattery, 1e-13));
    if (point.x.size() != start.size()) return std::nullopt;
  }
  rest.complete(point.x, x);
  point.x = std::move(x);
  return finite(point.x) && finite(point.y) ? std::optional(std::move(point)) : std::nullopt;
}

}  // namespace sartor
