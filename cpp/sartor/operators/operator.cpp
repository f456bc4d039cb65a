#include "sartor/operators/operator.h"

#include "sartor/operators/storage.h"
#include "sartor/operators/submatrix.h"

namespace sartor {
namespace {

// `out` is empty before the first block. Tall data has few columns, so that each copy of a vector would count.
void add_product(const Matrix& matrix, Index copies, const Placement& from, const Placement& to, View x, Index size,
                 Entries mode, Vector& out) {
  const bool in_place = from.consecutive() && !from.scaled() && from.size() > 0;
  const Vector moved = in_place ? Vector() : from.read(x, mode);
  Vector output(to.size());
  matrix.multiply(Eigen::Map<const Dense>(in_place ? &x.coeffRef(from[0]) : moved.data(), matrix.columns(), copies),
                  Eigen::Map<Dense>(output.data(), matrix.rows(), copies), mode);
  if (out.size() == 0 && to.consecutive() && to.size() == size) {
    out = std::move(output);
    with_mode(mode, [&](auto constant) {
      for (Index k = 0; to.scaled() && k < size; ++k) out[k] *= entry<constant.value>(to.scale(k));
    });
    return;
  }
  if (out.size() == 0) out.setZero(size);
  to.add(output, out, mode);
}

// The block's rows as `left` places them, if it uses each exactly once and mixes none.
std::optional<Placement> moved_rows(SparseView left, const Placement& rows) {
  if (left.entries() < rows.size()) return std::nullopt;
  Indices places(rows.size(), -1);
  Vector scale(rows.size());
  Index moved = 0;
  for (Index i = 0; i < left.rows; ++i) {
    const Index before = moved;
    for (Index k = left.start[i]; k < left.start[i + 1]; ++k) {
      const Index own = rows.find(left.index[k]);
      if (own < 0) continue;
      if (places[own] >= 0 || moved++ > before) return std::nullopt;
      places[own] = static_cast<int>(i), scale[own] = left.value[k] * rows.scale(own);
    }
  }
  if (moved < rows.size()) return std::nullopt;
  return Placement(std::move(places), std::move(scale));
}

}  // namespace

Placement::Placement(Indices places, Vector scale)
    : size_(length(places)), list_(std::move(places)), scale_(std::move(scale)) {
  bool consecutive = true;
  for (Index k = 1; k < size_; ++k) consecutive &= list_[k] == list_[k - 1] + 1;
  if (consecutive && size_ > 0) first_ = list_[0], list_ = {};
  if ((scale_.array() == 1).all()) scale_ = Vector();
}

Index Placement::find(Index place) const {
  place -= first_;
  if (consecutive()) return place >= 0 && place < size_ ? place : -1;
  if (!sorted_) {
    std::vector<std::pair<int, int>> pairs;
    for (int k = 0; k < size_; ++k) pairs.emplace_back(list_[k], k);
    std::sort(pairs.begin(), pairs.end());
    sorted_ = std::make_shared<const std::vector<std::pair<int, int>>>(std::move(pairs));
  }
  const auto found = std::lower_bound(sorted_->begin(), sorted_->end(), std::pair(static_cast<int>(place), 0));
  return found != sorted_->end() && found->first == place ? found->second : -1;
}

void Placement::renumber(const Indices& places) {
  Indices moved(size_);
  for (Index k = 0; k < size_; ++k) moved[k] = places[(*this)[k]];
  *this = Placement(std::move(moved), scale_);
}

void Placement::rescale(View factors) { scale_ = read(factors, Entries::plain); }

Placement Placement::part(Index first, Index count) const {
  return count == size_ ? *this : part(sequence(count, first));
}

Placement Placement::part(const Indices& kept) const {
  Indices places(kept.size());
  for (Index k = 0; k < length(kept); ++k) places[k] = static_cast<int>((*this)[kept[k]]);
  return Placement(std::move(places), scaled() ? gather(scale_, kept) : Vector());
}

Vector Placement::read(View source, Entries mode) const {
  if (consecutive() && scaled() && mode == Entries::plain) return source.segment(first_, size_).cwiseProduct(scale_);
  Vector values(size_);
  if (consecutive()) values = source.segment(first_, size_);
  for (Index k = 0; k < length(list_); ++k) values[k] = source[first_ + list_[k]];
  with_mode(mode, [&](auto constant) {
    for (Index k = 0; k < scale_.size(); ++k) values[k] *= entry<constant.value>(scale_[k]);
  });
  return values;
}

void Placement::add(View values, Span target, Entries mode) const {
  with_mode(mode, [&](auto constant) {
    if (!consecutive()) {
      for (Index k = 0; k < size_; ++k) target[(*this)[k]] += entry<constant.value>(scale(k)) * values[k];
    } else if (scaled()) {
      double* __restrict sum = target.data() + first_;
      for (Index k = 0; k < size_; ++k) sum[k] += entry<constant.value>(scale_[k]) * values[k];
    } else {
      target.segment(first_, size_) += values;
    }
  });
}

Block Block::copy(Index k) const {
  return {matrix, rows.part(k * matrix.rows(), matrix.rows()), columns.part(k * matrix.columns(), matrix.columns())};
}

std::vector<Block> product(SparseView left, const Block& block) {
  if (auto rows = moved_rows(left, block.rows)) return {{block.matrix, std::move(*rows), block.columns, block.copies}};
  const Index height = block.matrix.rows(), width = block.matrix.columns();
  std::vector<Sparse> mixes(block.copies, Sparse(height));
  std::vector<Indices> places(block.copies);
  for (int i = 0; i < left.rows; ++i) {
    for (Index k = left.start[i]; k < left.start[i + 1]; ++k) {
      const Index own = block.rows.find(left.index[k]);
      if (own < 0) continue;
      Indices& rows = places[own / height];
      if (!rows.empty() && rows.back() != i) mixes[own / height].end_row();
      if (rows.empty() || rows.back() != i) rows.push_back(i);
      mixes[own / height].push(own % height, left.value[k] * block.rows.scale(own));
    }
  }
  std::vector<Block> parts;
  for (Index copy = 0; copy < block.copies; ++copy) {
    if (places[copy].empty()) continue;
    mixes[copy].end_row();
    parts.push_back({product(mixes[copy], block.matrix), Placement(std::move(places[copy])),
                     block.columns.part(copy * width, width)});
  }
  return parts;
}

double Operator::entries() const {
  double total = 0;
  for (const Block& block : blocks) total += block.matrix.entries() * block.copies;
  return total;
}

double Operator::cost() const {
  double total = 0.3 * (rows + columns);
  for (const Block& block : blocks) {
    total += 200 + block.matrix.storage().cost() * (block.matrix.is_sparse() ? block.copies : 0.7 + 0.3 * block.copies);
  }
  return total;
}

Vector Operator::times(View x, Entries mode) const {
  Vector out = Vector::Zero(empty() ? rows : 0);
  for (const Block& block : blocks)
    add_product(block.matrix, block.copies, block.columns, block.rows, x, rows, mode, out);
  return out;
}

Vector Operator::transposed_times(View y, Entries mode) const {
  Vector out = Vector::Zero(empty() ? columns : 0);
  for (const Block& block : blocks)
    add_product(block.matrix.transposed(), block.copies, block.rows, block.columns, y, columns, mode, out);
  return out;
}

Vector Operator::diagonal() const {
  Vector out = Vector::Zero(rows);
  for (const Block& block : blocks) {
    const Index height = block.matrix.rows(), width = block.matrix.columns();
    const Storage& storage = block.matrix.storage();
    for (Index k = 0; k < block.rows.size(); ++k) {
      const Index l = block.columns.find(block.rows[k]);
      if (l < 0 || l / width != k / height) continue;
      int line = static_cast<int>(k % height), position = static_cast<int>(l % width);
      if (!block.matrix.by_rows()) std::swap(line, position);
      const double scale = block.rows.scale(k) * block.columns.scale(l), one = 1;
      if (const SparseView* sparse = storage.sparse()) {
        const int *end = sparse->index + sparse->start[line + 1],
                  *at = std::find(end - sparse->count(line), end, position);
        if (at != end) out[block.rows[k]] += scale * sparse->value[at - sparse->index];
      } else {
        const int origin = 0;
        storage.add_picks({{&line, 1}, {&origin, 1}, {&scale, 1}, true},
                          {{&position, 1}, {&origin, 1}, {&one, 1}, true}, &out[block.rows[k]], 1, 1);
      }
    }
  }
  return out;
}

Operator Operator::transposed() const {
  Operator other{columns, rows, {}};
  for (const Block& block : blocks) other.blocks.push_back(block.transposed());
  return other;
}

Operator Operator::on_trust() const {
  Operator other = *this;
  for (Block& block : other.blocks) block.matrix = block.matrix.on_trust();
  return other;
}

Operator Operator::with_rows() const {
  Operator other = *this;
  for (Block& block : other.blocks) block.matrix = block.matrix.with_rows();
  return other;
}

Operator Operator::on_columns(const Indices& kept) const {
  Indices place;
  Operator other{rows, columns, {}};
  for (const Block& block : blocks) {
    const auto is_in_block = [&](int j) { return block.columns.find(j) >= 0; };
    if (block.columns.consecutive() && std::ranges::none_of(kept, is_in_block)) continue;
    if (block.columns.size() == 1 && block.columns.consecutive()) {
      other.blocks.push_back(block);
      continue;
    }
    if (place.empty()) place = places_of(kept, columns);
    const Index height = block.matrix.rows(), width = block.matrix.columns();
    // The copies go on sharing one matrix, so a column stays if any of them needs it.
    const Indices own = where(width, [&](Index j) {
      for (; j < block.columns.size(); j += width) {
        if (place[block.columns[j]] >= 0) return true;
      }
      return false;
    });
    if (length(own) > 0.6 * width) {
      other.blocks.push_back(block);
    } else if (!own.empty()) {
      const Operator bare{height, width, {{block.matrix, {0, height}, {0, width}}}};
      Indices in_copies;
      for (Index first = 0; first < block.columns.size(); first += width) {
        for (const int j : own) in_copies.push_back(static_cast<int>(first + j));
      }
      other.blocks.push_back(
          {Submatrix(bare, sequence(height), own).pack(), block.rows, block.columns.part(in_copies), block.copies});
    }
  }
  return other;
}

}  // namespace sartor
