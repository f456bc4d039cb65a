#include "sartor/solver/tiled_block.h"

#include "sartor/solver/solver.h"

namespace sartor {
namespace {

// A tile's data and its vectors fit in the L2 cache.
constexpr double kMaxTileEntryCount = 1 << 17;
constexpr double kMaxTileRowCount = 8192;
// A tile grows until its data dwarfs what it keeps for each variable, and for each entry of the inputs without rows.
constexpr double kMinEntriesPerVariable = 1024;
constexpr double kMinEntriesPerSharedEntry = 32;

// Enough tiles of a block vote that one outlier is outvoted, and that a trend over the rows shows.
constexpr Index kMaxVoterCount = 5;
// A tile with fewer rows cannot show an offset, and abstains.
constexpr Index kMinVoterRowCount = 3;

// The temporaries of one tile take less.
constexpr Index kHeapReserveBytes = 8'000'000;

template <class Job>
void locate_errors(Index first_row, Job job) {
  try {
    job();
  } catch (const NonconvexDataError&) {
    throw;
  } catch (const RowPartitionError&) {
    throw;
  } catch (const InputError& error) {
    throw BlockInputError(text(error.what(), " (in the block that starts at row ", first_row, ")"));
  }
}

// Dask tells malloc to return freed memory at once, so each tile would fault in its temporaries anew. While this lives,
// there is a free stretch in the heap for them, which a piece at its far end keeps from being returned.
class HeapCushion {
 public:
  explicit HeapCushion(Index bytes) {
    constexpr Index kPiece = 120'000;  // a larger one would not come from the heap
    std::vector<std::unique_ptr<char[]>> pieces(bytes / kPiece);
    for (auto& piece : pieces) piece.reset(new char[kPiece]);
    if (!pieces.empty()) last_ = std::move(*std::ranges::max_element(pieces));
  }

 private:
  std::unique_ptr<char[]> last_;
};

double count_copied_bytes(std::span<const OwnedArray> arrays) {
  double total = 0;
  for (const OwnedArray& array : arrays) total += array.copied_bytes;
  return total;
}

}  // namespace

TiledBlock::Tile::Tile(const Description& description, Index first_row, Index row_count, std::vector<OwnedArray> arrays,
                       const Substitution& substitution, Replayed& replayed)
    : first_row(first_row),
      row_count(row_count),
      arrays(std::move(arrays)),
      inputs(description, list_arrays(this->arrays)),
      binding(description, inputs, Binding::Passes::none),
      copied_bytes(count_copied_bytes(this->arrays)),
      block(substitute_model(substitution), first_row, replayed) {}

const StandardForm& TiledBlock::Tile::substitute_model(const Substitution& substitution) {
  StandardForm& model = binding.model();
  if (substitution.is_identity()) return model;
  Operator centered = substitution.transform_operator(model.a);
  for (const Block& block : centered.blocks) {
    const auto has_same_storage = [&](const Block& old) { return &old.matrix.storage() == &block.matrix.storage(); };
    if (std::ranges::none_of(model.a.blocks, has_same_storage))
      copied_bytes += sizeof(double) * block.matrix.entries() + sizeof(int) * block.rows.size();
  }
  if (substitution.origin.size() > 0) copied_bytes += sizeof(double) * model.rows();
  model = substitution.transform_model(model, std::move(centered));
  return model;
}

TiledBlock::TiledBlock(const Subproblem& subproblem, Index variable_count, Index first_row, Loader load_inputs)
    : subproblem_(subproblem),
      variable_count_(variable_count),
      first_row_(first_row),
      load_inputs_(std::move(load_inputs)) {}

void TiledBlock::release() {
  tiles_.clear();
  arrays_.clear();
}

double TiledBlock::count_multiplier_bytes() const {
  double total = 0;
  for (const Replayed& each : replayed_)
    total += 1.0 * sizeof(double) * (each.multipliers.size() + each.centres.size());
  return total;
}

double TiledBlock::estimate_bytes() const {
  double total = count_copied_bytes(arrays_) + count_multiplier_bytes();
  for (const Tile& tile : tiles_) total += tile.block.bytes() + tile.copied_bytes;
  return total;
}

// The block is one tile if smaller ones would copy its largest input.
Index TiledBlock::select_tile_size(Index row_count) const {
  double main_entry_count = 0;
  double shared_entry_count = 0;
  bool is_contiguous = false;
  for (Index k = 0; k < length(arrays_); ++k) {
    const DataInput input{arrays_[k].array};
    const double entry_count = input.get_float64_bytes() / sizeof(double);
    const int axis = subproblem_.row_axes[k];
    if (axis == kNone) {
      shared_entry_count += entry_count;
    } else if (!input.has_ranges(axis)) {
      return row_count;
    } else if (entry_count > main_entry_count) {
      main_entry_count = entry_count;
      is_contiguous = input.has_contiguous_ranges(axis);
    }
  }
  if (!is_contiguous) return row_count;
  const double width = std::max(main_entry_count / row_count, 1.0);
  const double min_size =
      (kMinEntriesPerVariable * variable_count_ + kMinEntriesPerSharedEntry * shared_entry_count) / width;
  return static_cast<Index>(std::ceil(std::max(std::min(kMaxTileEntryCount / width, kMaxTileRowCount), min_size)));
}

void TiledBlock::bind_tiles() {
  arrays_ = load_inputs_();
  const Description& description = subproblem_.description;
  const Indices& row_axes = subproblem_.row_axes;
  const Index row_input = std::ranges::find_if(row_axes, [](int axis) { return axis != kNone; }) - row_axes.begin();
  const Index row_count = arrays_.at(row_input).array.shape.at(row_axes[row_input]);
  const Index tile_size = select_tile_size(row_count);
  std::deque<Tile> tiles;
  for (Index begin = 0; begin < row_count; begin += tile_size) {
    checkpoint();
    const Index end = std::min(begin + tile_size, row_count);
    if (replayed_.size() == tiles.size()) replayed_.emplace_back();
    locate_errors(first_row_ + begin, [&] {
      std::vector<OwnedArray> arrays;
      for (Index k = 0; k < length(arrays_); ++k) {
        const DataInput input{arrays_[k].array};
        const bool is_whole = row_axes[k] == kNone || tile_size >= row_count;
        arrays.push_back(is_whole ? input.load_all()
                                  : input.load_range(row_axes[k], begin, end, description.inputs[k].name));
      }
      tiles.emplace_back(description, first_row_ + begin, end - begin, std::move(arrays), substitution_,
                         replayed_[tiles.size()]);
    });
  }
  tiles_.swap(tiles);
}

// Evenly spread, and never the last tile of several, which may be short.
bool TiledBlock::is_in_sample(Index tile_index) const {
  const Index count = std::max<Index>((length(tiles_) + kTilesPerSample / 2) / kTilesPerSample, 1);
  const Index stride = length(tiles_) / count;
  return tile_index % stride == (stride - 1) / 2 && tile_index / stride < count;
}

Sums TiledBlock::answer_oracle(const Request& request) {
  const HeapCushion cushion(tiles_.size() > 1 ? kHeapReserveBytes : 0);
  BlockReply total;
  Dense gram = Dense::Zero(length(request.gram.columns), length(request.gram.columns));
  double row_count = 0;
  double sampled_count = 0;
  for (Index k = 0; k < length(tiles_); ++k) {
    RowBlock& block = tiles_[k].block;
    row_count += block.rows();
    if (is_in_sample(k)) sampled_count += block.rows();
    if (request.on_sample && !is_in_sample(k)) continue;
    checkpoint();
    locate_errors(tiles_[k].first_row, [&] { total.add({block.answer(request, gram)}); });
  }
  Sums& sums = total.sums;
  sums.gram = packed(gram);
  if (request.kind == Request::survey) sums.numbers[kSampled] = sampled_count;
  if (request.on_sample) {
    for (Vector* values : {&sums.numbers, &sums.by_column, &sums.gram}) *values *= row_count / sampled_count;
  }
  return std::move(sums);
}

// Each voter is the middle one of a run of tiles, and has the weight of that run's rows.
OffsetVotes TiledBlock::collect_votes(const OffsetQuery& query) const {
  OffsetVotes votes;
  const Index voter_count = std::min(length(tiles_), kMaxVoterCount);
  for (Index voter = 0; voter < voter_count; ++voter) {
    const Index first = length(tiles_) * voter / voter_count;
    const Index last = length(tiles_) * (voter + 1) / voter_count - 1;
    const Tile& tile = tiles_[(first + last) / 2];
    if (tile.row_count < kMinVoterRowCount) continue;
    const double weight = tiles_[last].first_row + tiles_[last].row_count - tiles_[first].first_row;
    locate_errors(tile.first_row, [&] { votes.add(compute_offset_votes(tile.binding.model(), query, weight)); });
  }
  return votes;
}

BlockReply TiledBlock::answer(const BlockRequest& request) {
  BlockReply reply;
  if (!request.oracle_request) {
    const std::vector<OwnedArray> arrays = load_inputs_();
    locate_errors(first_row_, [&] {
      reply.sums.numbers = evaluate_in_runtime(subproblem_.description, list_arrays(arrays)).reshaped();
    });
    return reply;
  }
  if (!is_same_substitution(request.substitution, substitution_)) {
    release();
    replayed_.clear();
    substitution_ = request.substitution;
  }
  if (tiles_.empty()) bind_tiles();
  reply.sums = answer_oracle(*request.oracle_request);
  if (!request.offset_query.is_free.empty()) reply.votes = collect_votes(request.offset_query);
  return reply;
}

}  // namespace sartor
