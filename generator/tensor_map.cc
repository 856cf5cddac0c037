#include "generator/tensor_map.h"

#include <algorithm>
#include <limits>
#include <utility>

namespace landrace {
namespace {

// Gives the map its axes, if the address has one stride along the rows, and one along the terms.
bool ReadAxes(const Index& address, int64_t rows, int64_t terms, TensorMap& map) {
  const int64_t bytes = ByteSize(map.dtype);
  std::array<int64_t, 2> strides = {};
  size_t batch = 0;
  for (const Index::Term& term : address.terms()) {
    const Index atom = Index::Atom(term);
    if (atom == Index::Variable(kColumnVariable, terms)) {
      strides[0] = term.coefficient;
    } else if (atom == Index::Variable(kRowVariable, rows)) {
      strides[1] = term.coefficient;
    } else if (atom.Variables() == VariableSet{kBandVariable} && batch < map.batch.size()) {
      map.batch[batch] = atom;
      map.extents[2 + batch] = atom.max() + 1;
      map.strides[++batch] = term.coefficient * bytes;
    } else {
      return false;
    }
  }
  map.turned = strides[0] != 1;
  if (map.turned) {
    std::swap(strides[0], strides[1]);
    std::swap(rows, terms);
  }
  map.start = address.constant();
  map.extents[0] = terms;
  map.extents[1] = rows;
  map.strides[0] = strides[1] * bytes;
  const auto aligned = [](int64_t stride) { return stride > 0 && stride % 16 == 0; };
  return strides[0] == 1 && map.start * bytes % 16 == 0 &&
         std::all_of(map.strides.begin(), map.strides.end(), aligned) &&
         *std::max_element(map.extents.begin(), map.extents.end()) <=
             std::numeric_limits<int32_t>::max() / 2;
}

}  // namespace

std::optional<TensorMap> FindTensorMap(const Stage& stage, ValueId factor, const ProductAxes& axes,
                                       int side, const Storage& storage, TermFormat format) {
  if (stage.program[factor].kind != Value::Kind::kLoad) return std::nullopt;
  const int64_t rows = axes.sides[side].size();
  std::map<int, Index> placed;
  axes.batch.Place(Index::Variable(kBandVariable, axes.batch.size()), placed);
  axes.sides[side].Place(Index::Variable(kRowVariable, rows), placed);
  axes.terms.Place(Index::Variable(kColumnVariable, axes.terms.size()), placed);
  const Stage alone = axes.FactorStage(stage, factor).Substituted(placed);
  const Value& load = alone.program[alone.stores[0].value];
  if (load.kind != Value::Kind::kLoad || !load.mask.empty() ||
      !SimplifyMask(axes.FactorExists(placed)).empty()) {
    return std::nullopt;
  }
  TensorMap map{.tensor = storage.homes.at(load.node), .dtype = storage.home(load.node).type.dtype};
  if (!ReadAxes(load.index, rows, axes.terms.size(), map)) return std::nullopt;
  // The copy engine rounds to TF32 by itself, but only 16-bit terms may be turned.
  map.held = map.dtype != TypeOfTerms(format) || PlanesOf(format) > 1 ||
             (map.turned && !IsHalfWidth(map.dtype));
  if (map.held && (side != 0 || map.dtype != DType::kF32)) return std::nullopt;
  return map;
}

}  // namespace landrace
