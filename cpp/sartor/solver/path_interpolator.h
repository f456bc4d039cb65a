// Along a path, a number that only weighs parts of the objective gives models that are mixtures of the two at the
// path's ends. Mixing them costs far less than binding the data again.
#pragma once

#include "sartor/generate/binding.h"

namespace sartor {

// Whether the objective is affine in an input, and no term's argument or form depends on it.
bool only_weighs(const Description& description, Index input);

class PathInterpolator {
 public:
  // Null unless the models are such mixtures. The input must not shape the matrices, and is left at any of its values.
  static std::unique_ptr<PathInterpolator> of(const Description& description, Inputs& inputs, Index which,
                                              std::span<const Array> values, Binding::Passes passes);

  // The binding at the input's present value. It lasts until the next call.
  const Binding& now();

  PathInterpolator(const Description& description, Inputs& inputs, Index which, const Array& least, const Array& most,
                   Binding::Passes passes);

 private:
  bool ends_are_alike() const;

  const Inputs& inputs_;
  const Index which_;
  const double least_, most_;
  Binding binding_;
  const StandardForm low_, high_;
  Indices varying_;  // the terms whose weights differ between the ends
  bool has_costs_ = false;
};

// Binds a description at each value of a path, by interpolation where that applies.
class PathBinder {
 public:
  // `input_index` is kNone if the description does not depend on the path's values.
  PathBinder(const Description& description, Inputs& inputs, Index input_index, std::span<const Array> values,
             Binding::Passes passes);

  // Whether A, Q and b are the same at all values.
  bool shares_matrices() const { return shares_matrices_; }
  // The binding lasts until the next call.
  const Binding& bind(const Array& value);

 private:
  const Description& description_;
  Inputs& inputs_;
  const Index input_index_;
  const Binding::Passes passes_;
  const bool shares_matrices_;
  std::unique_ptr<PathInterpolator> interpolator_;
  std::optional<Binding> binding_;
};

}  // namespace sartor
