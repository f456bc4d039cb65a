#include "sartor/generate/indefinite_forms.h"

#include "sartor/operators/semidefinite.h"

namespace sartor {
namespace {

bool is_fixed(const Draft& draft, int column) {
  const Piecewise& penalty = draft.kinds[draft.kind[column]];
  return penalty.lower == penalty.upper();
}

// Moves the fixed variables' coefficients into the offset. Coefficients in data blocks are kept.
Affine substitute_fixed_variables(const Draft& draft, Affine argument) {
  const Sparse& coefficients = argument.structure;
  Sparse remaining(coefficients.columns);
  for (Index row = 0; row < coefficients.rows(); ++row) {
    for (Index k = coefficients.start[row]; k < coefficients.start[row + 1]; ++k) {
      const int column = coefficients.index[k];
      if (is_fixed(draft, column)) {
        argument.offset[row] += coefficients.value[k] * draft.kinds[draft.kind[column]].lower;
      } else {
        remaining.push(column, coefficients.value[k]);
      }
    }
    remaining.end_row();
  }
  argument.structure = std::move(remaining);
  return argument;
}

Indices find_varying_entries(const Affine& argument) {
  std::vector<char> has_data(argument.size(), false);
  for (const Block& block : argument.blocks) {
    for (Index k = 0; k < block.rows.size(); ++k) has_data[block.rows[k]] = true;
  }
  return where(argument.size(), [&](Index row) { return has_data[row] || argument.structure.count(row) > 0; });
}

bool is_semidefinite_on(const Matrix& symmetric, Indices indices) {
  if (indices.empty()) return true;
  if (length(indices) == symmetric.rows()) return false;  // the evaluator has tested the whole matrix
  const Sparse selection = Sparse::selection(std::move(indices), symmetric.rows());
  return is_semidefinite(product(selection, product(selection, symmetric).transposed()));
}

}  // namespace

void add_indefinite_forms(Draft& draft) {
  for (const QuadraticForm& form : draft.indefinite_forms) {
    if (form.weight == 0) continue;
    if (form.argument.size() != form.matrix.rows())
      throw InputError(text("quad_form has ", form.argument.size(), " entries for order ", form.matrix.rows()));
    Affine argument = substitute_fixed_variables(draft, form.argument);
    if (!is_semidefinite_on(form.matrix, find_varying_entries(argument))) reject_indefinite_form();
    add_quadratic(draft, std::move(argument), form.matrix, form.weight);
  }
}

Vector compute_fixed_gradient(const Draft& draft, const Vector& x) {
  Vector gradient = Vector::Zero(draft.columns);
  for (const auto& [argument, matrix, weight] : draft.indefinite_forms) {
    const Sparse& coefficients = argument.structure;
    const Operator data{argument.size(), draft.columns, argument.blocks};
    const Vector value = argument.offset + product(coefficients, x) + data.times(x);
    Vector outer_gradient(value.size());
    matrix.multiply(2 * weight * value, outer_gradient);
    for (Index row = 0; row < coefficients.rows(); ++row) {
      for (Index k = coefficients.start[row]; k < coefficients.start[row + 1]; ++k) {
        const int column = coefficients.index[k];
        if (is_fixed(draft, column)) gradient[column] += coefficients.value[k] * outer_gradient[row];
      }
    }
  }
  return gradient;
}

}  // namespace sartor
