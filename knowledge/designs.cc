#include "knowledge/designs.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "knowledge/outline.h"

namespace landrace {
namespace {

Genome GenomeOfRecipe(const proto::Recipe& recipe) {
  const auto main = std::max_element(
      recipe.stages().begin(), recipe.stages().end(),
      [](const auto& a, const auto& b) { return WeightOfStage(a) < WeightOfStage(b); });
  Genome genome;
  for (const auto& gene : main->genes()) genome["main." + gene.first] = gene.second;
  for (const std::string& cut : recipe.cuts()) genome[cut] = cut.substr(cut.find('=') + 1);
  return genome;
}

}  // namespace

std::string DesignOf(const Genome& genome, const std::string& stage) {
  static const std::set<std::string> choices = {"residency", "form",   "staging", "carry",
                                                "direction", "tiling", "engine",  "terms"};
  static const std::set<std::string> counts = {"vector", "cluster", "split", "turns"};
  const std::string prefix = stage + ".";
  std::string design;
  bool is_cut = false;
  for (const auto& [name, value] : genome) {
    is_cut |= value == "store" || value == "map";
    if (!name.starts_with(prefix)) continue;
    const std::string kind = GeneKind(name);
    if (choices.contains(kind) && value != "memory" && value != "serial") design += value + " ";
    if (counts.contains(kind) && value != "1") design += kind + " ";
  }
  if (const auto tma = genome.find(prefix + "tma"); tma != genome.end() && tma->second == "yes") {
    design += "tma ";
  }
  return is_cut ? design + "cut" : design;
}

std::vector<RecalledDesign> DesignsIn(const Advice& advice) {
  // By design and search.
  std::map<std::string, std::map<uint64_t, const RecalledRecipe*>> best;
  for (const RecalledRecipe& recalled : advice.recipes) {
    if (recalled.recipe.stages().empty()) continue;
    best[DesignOf(GenomeOfRecipe(recalled.recipe), "main")].try_emplace(recalled.search, &recalled);
  }
  std::vector<RecalledDesign> designs;
  for (const auto& [name, by_search] : best) {
    RecalledDesign& design = designs.emplace_back();
    for (const auto& [search, recalled] : by_search) {
      design.weight += recalled->promise;
      if (design.recalled == nullptr || recalled->promise > design.recalled->promise) {
        design.recalled = recalled;
      }
    }
  }
  std::stable_sort(designs.begin(), designs.end(),
                   [](const auto& a, const auto& b) { return a.weight > b.weight; });
  return designs;
}

}  // namespace landrace
