#include <array>
#include <string_view>

#include "generator/generator.h"
#include "task/roofline.h"

namespace landrace {
namespace {

// A change to the best guess, made in every stage that has the gene. All other genes follow.
struct Nudge {
  std::string_view gene;
  int steps = 0;  // Along the gene's values.
};

// A product's come first, as it takes the most time, with the likely gains ahead of the other
// engines. More exact terms come early too, for a task on which the first guess's fail. Then come
// those that change the kind of kernel.
constexpr std::array<Nudge, 64> kNudges = {{
    {"sum", -1},       {"in_tiles", -1},      {"terms", 1},         {"terms", -1},
    {"box", -1},       {"depth", 1},          {"strips", 1},        {"strips", -1},
    {"tile_rows", -1}, {"tile_rows", 1},      {"tile_columns", -1}, {"tile_columns", 1},
    {"box", 1},        {"tiling", -1},        {"tma", -1},          {"rows_in_tiles", -1},
    {"partials", -1},  {"in_tiles", 1},       {"depth", -1},        {"row_source", -1},
    {"row_source", 1}, {"column_source", -1}, {"column_source", 1}, {"packing", 1},
    {"packing", -1},   {"tile_keys", -1},     {"overlap", 1},       {"overlap", -1},
    {"stages", 1},     {"stages", -1},        {"split_terms", 1},   {"split_terms", -1},
    {"engine", -1},    {"engine", -2},        {"attention", -1},    {"products", -1},
    {"residency", 1},  {"residency", -1},     {"residency", -2},    {"cluster", 1},
    {"cluster", -1},   {"carry", 1},          {"carry", -1},        {"turns", 2},
    {"form", 1},       {"form", -1},          {"staging", 1},       {"last_pass", -1},
    {"lanes", 1},      {"lanes", -1},         {"steps", -1},        {"steps", 1},
    {"lines", 1},      {"lines", -1},         {"split", 1},         {"split", -1},
    {"statistics", 1}, {"statistics", -1},    {"stores", 1},        {"loads", 1},
    {"loads", 2},      {"math", -1},          {"join", 1},          {"join", -1},
}};

// Without tiles such a task takes a hundred times as long, and so much of a short search.
bool NeedsTiles(const Task& task) {
  const Cost cost = CompulsoryCost(task);
  return cost.flops > 1e10 && cost.flops > 16 * static_cast<double>(cost.bytes());
}

}  // namespace

std::vector<Genome> SeedGenomes(const Task& task, const proto::Device& device) {
  std::vector<Gene> genes;
  Generate(task, device, {}, &genes).IgnoreError();
  std::vector<Genome> seeds(1);
  for (const Nudge& nudge : kNudges) {
    if (nudge.gene == "products" && NeedsTiles(task)) continue;
    Genome genome;
    for (const Gene& gene : genes) {
      const int position = gene.chosen + nudge.steps;
      if (gene.name.substr(gene.name.rfind('.') + 1) == nudge.gene && position >= 0 &&
          position < std::ssize(gene.values)) {
        genome[gene.name] = gene.values[position];
      }
    }
    if (!genome.empty()) seeds.push_back(std::move(genome));
  }
  return seeds;
}

}  // namespace landrace
