#include "generator/halo_axes.h"

#include <algorithm>
#include <numeric>

#include "generator/gene_reader.h"

namespace landrace {
namespace {

// How far each of a factor's addresses and conditions moves with one variable.
using Slopes = std::vector<int64_t>;

class HaloFinder {
 public:
  HaloFinder(const Stage& stage, ValueId factor, const ProductAxes& product, int side)
      : product_(product), halo_{.side = side, .image = stage, .grows = stage.frame.grows} {
    halo_.image.stores = {{.value = factor}};
    halo_.image = halo_.image.Substituted(product.ungathered);
    const Program& program = halo_.image.program;
    for (ValueId id : program.Reachable(halo_.image.roots())) {
      indices_.push_back(program[id].index);
      indices_.insert(indices_.end(), program[id].mask.begin(), program[id].mask.end());
    }
  }

  std::optional<HaloAxes> Run() {
    const VariableSet& variables = halo_.image.program[halo_.image.stores[0].value].variables;
    if (variables.lower_bound(kFirstDataVariable) != variables.end() || !AllExists())
      return std::nullopt;
    const AxisGroup kept = product_.Kept(halo_.side);
    for (size_t i = 0; i < kept.variables.size(); ++i)
      halo_.axes.emplace_back().kept.Add(kept.variables[i], kept.extents[i]);
    if (!JoinWindows()) return std::nullopt;
    for (size_t i = 0; i < product_.terms.variables.size(); ++i) {
      const int variable = product_.terms.variables[i];
      const int64_t extent = product_.terms.extents[i];
      if (std::none_of(halo_.axes.rbegin(), halo_.axes.rend(),
                       [&](HaloAxis& axis) { return Tie(axis, variable, extent); })) {
        halo_.channels.Add(variable, extent);
      }
    }
    if (halo_.taps() == 1 || (halo_.grows && halo_.axes[0].window.size() > 1)) return std::nullopt;
    return std::move(halo_);
  }

 private:
  // A halo is shared by several taps, so it cannot be 0 for one that does not exist.
  bool AllExists() const {
    std::map<int, Index> own;
    for (const AxisGroup* group : {&product_.batch, &product_.sides[halo_.side], &product_.terms}) {
      for (size_t i = 0; i < group->variables.size(); ++i)
        own[group->variables[i]] = Index::Variable(group->variables[i], group->extents[i]);
    }
    return SimplifyMask(product_.FactorExists(own)).empty();
  }

  // Empty unless all are linear in the variable.
  Slopes SlopesOf(int variable) const {
    Slopes slopes;
    for (const Index& index : indices_) {
      slopes.push_back(0);
      for (const Index::Term& term : index.terms()) {
        if (term.numerator && term.numerator->Variables().contains(variable)) return {};
        if (!term.numerator && term.variable == variable) slopes.back() = term.coefficient;
      }
    }
    return slopes;
  }

  // In lowest terms, with the first positive, if the two move all indices in one proportion.
  std::optional<std::pair<int64_t, int64_t>> Proportion(int first, int second) const {
    const Slopes a = SlopesOf(first);
    const Slopes b = SlopesOf(second);
    const auto moved = std::find_if(a.begin(), a.end(), [](int64_t slope) { return slope != 0; });
    if (moved == a.end() || b.empty() || b[moved - a.begin()] == 0) return std::nullopt;
    const int64_t unit = std::gcd(*moved, b[moved - a.begin()]) * (*moved < 0 ? -1 : 1);
    const std::pair ratio(*moved / unit, b[moved - a.begin()] / unit);
    for (size_t i = 0; i < a.size(); ++i) {
      if (a[i] % ratio.first != 0 || b[i] % ratio.second != 0 ||
          a[i] / ratio.first != b[i] / ratio.second) {
        return std::nullopt;
      }
    }
    return ratio;
  }

  static int Innermost(const HaloAxis& axis) {
    return (axis.window.variables.empty() ? axis.kept : axis.window).variables.back();
  }

  // Each variable of the window goes inside an axis whose steps it divides evenly.
  bool JoinWindows() {
    AxisGroup loose = product_.windows[halo_.side].variables;
    if (loose.size() != NextPowerOfTwo(loose.size())) return false;
    for (size_t i = 0; i < loose.variables.size();) {
      const auto axis = std::find_if(halo_.axes.begin(), halo_.axes.end(), [&](const auto& each) {
        return Proportion(Innermost(each), loose.variables[i]) ==
               std::pair<int64_t, int64_t>(loose.extents[i], 1);
      });
      if (axis == halo_.axes.end()) {
        ++i;
        continue;
      }
      axis->window.Add(loose.variables[i], loose.extents[i]);
      loose.variables.erase(loose.variables.begin() + static_cast<ptrdiff_t>(i));
      loose.extents.erase(loose.extents.begin() + static_cast<ptrdiff_t>(i));
      i = 0;
    }
    for (size_t i = 0; i < loose.variables.size(); ++i)
      halo_.axes.insert(halo_.axes.begin(), HaloAxis())
          ->window.Add(loose.variables[i], loose.extents[i]);
    return !halo_.axes.empty();
  }

  // A term is an axis's tap if some pixels read the same place with different ones.
  bool Tie(HaloAxis& axis, int variable, int64_t extent) const {
    const auto ratio = Proportion(Innermost(axis), variable);
    if (!ratio || axis.tap.size() > 1) return false;
    const int64_t dilation = std::abs(ratio->second);
    if (ratio->first >= extent || dilation >= axis.pixels()) return false;
    axis.tap.Add(variable, extent);
    axis.stride = ratio->first;
    axis.dilation = dilation;
    axis.reversed = ratio->second < 0;
    return true;
  }

  const ProductAxes& product_;
  HaloAxes halo_;
  std::vector<Index> indices_;
};

}  // namespace

void HaloAxis::Place(const Index& place, std::map<int, Index>& replacements) const {
  if (tap.size() == 1) {
    kept.Place(place / window.size(), replacements);
    return window.Place(place % window.size(), replacements);
  }
  // The image is linear in these, so any pair with that sum will do, within their ranges or not.
  int64_t taps = 0;
  while ((1 - taps * dilation) % stride != 0) ++taps;
  kept.Place(0, replacements);
  window.Place(0, replacements);
  replacements[(window.size() > 1 ? window : kept).variables.back()] =
      place * ((1 - taps * dilation) / stride);
  replacements[tap.variables[0]] = reversed ? tap.size() - 1 - place * taps : place * taps;
}

int64_t HaloAxes::taps() const {
  int64_t count = 1;
  for (const HaloAxis& axis : axes) count *= axis.tap.size();
  return count;
}

std::optional<HaloAxes> FindHaloAxes(const Stage& stage, ValueId loop, const ProductAxes& product) {
  if (product.terms.variables.size() < 2) return std::nullopt;
  const int side = product.sides[0].size() < product.sides[1].size() ? 1 : 0;
  if (stage.frame.grows && product.GrowingGroup() != side) return std::nullopt;
  const ValueId factor = stage.program[stage.program[loop].operands[0]].operands[side];
  return HaloFinder(stage, factor, product, side).Run();
}

}  // namespace landrace
