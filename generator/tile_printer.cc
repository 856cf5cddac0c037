#include "generator/tile_printer.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace landrace {

void PrintUnrolled(KernelWriter& out, const std::string& counter, const std::string& count,
                   const KernelWriter::Body& body) {
  out.Line("#pragma unroll");
  out.Scope(fmt::format("for (int {0} = 0; {0} < {1}; ++{0})", counter, count), body);
}

void OpenTileKernel(KernelWriter& out, int64_t threads) {
  out.dialect().Use("tile_word");
  // The remainder tells the compiler its range, without which divisions by constants are signed.
  out.Line(fmt::format("const int thread = {} % {};", out.dialect().ThreadNumber(),
                       out.Constant("THREADS", threads)));
}

void DeclareTileMemory(KernelWriter& out, bool cuda, int64_t words) {
  if (!cuda)
    return out.Line(out.dialect().DeclareSharedPacks({"tile_memory", DType::kF32}, words, 0)[0]);
  out.dialect().Use("tile_allocation");
  out.Line("float* const tile_memory = tile_allocation();");
}

void TilePrinter::DeclareRegisters() {
  const std::string steps = fmt::format("[{}]", operand_.steps);
  for (int number = 0; number < std::ssize(operand_.patches.patches); ++number) {
    const Patch& patch = operand_.patches.patches[number];
    const Tensor& tensor = out_.storage().tensors[patch.tensor];
    PackArray packs{out_.Fresh(tensor.name + "_held"), tensor.type.dtype, patch.width};
    out_.Line(out_.dialect().DeclarePacks(packs, steps, patch.chunks, true));
    packs.name += "[step]";
    patches_[number] = packs;
  }
  const Program& program = operand_.stage.program;
  const auto is_load = [&](ValueId id) { return program[id].kind == Value::Kind::kLoad; };
  for (ValueId id : program.Reachable(operand_.stage.roots(), std::not_fn(is_load))) {
    if (!is_load(id) || operand_.patches.reads.contains(id)) continue;
    scattered_[id] = out_.Fresh(out_.storage().home(program[id].node).name + "_held");
    out_.Line(fmt::format("{} {}{}[{}] = {{{{0}}}};", out_.dialect().ArrayType(program[id].type),
                          scattered_[id], steps, operand_.lines * operand_.vector));
  }
}

std::string TilePrinter::Held(ValueId load) const {
  return fmt::format("{}[step][{}e]", scattered_.at(load),
                     operand_.lines > 1 ? fmt::format("line * {} + ", operand_.vector) : "");
}

// `inside` holds where the box has any terms.
void TilePrinter::ForEachBox(const std::string& turn, const BoxBody& body) {
  const int64_t places = operand_.tile / operand_.lines;
  PrintUnrolled(out_, "step", std::to_string(operand_.steps), [&] {
    // Spelt so that what does not change with the step is plain to the compiler.
    const bool along = operand_.parts_first;
    const int64_t fastest = along ? kTileRowParts : places;
    std::string fast = fmt::format("thread % {}", fastest);
    std::string slow = fmt::format("thread / {0} + step * (THREADS / {0})", fastest);
    if (fastest >= operand_.threads) {
      fast = fmt::format("thread + step * THREADS % {}", fastest);
      slow = fmt::format("step * THREADS / {}", fastest);
    }
    out_.Line(fmt::format("const int tile_place = {}, part = {};", along ? slow : fast,
                          along ? fast : slow));
    out_.DeclareIndex("row", fmt::format("{} * {} + tile_place", tile_, places));
    out_.DeclareIndex("column", fmt::format("{} * {} + part", turn, kTileRowParts));
    if (operand_.run > 1) {
      out_.Line(fmt::format("const {} tile_run = {} * {} + part / {run}, tile_part = part % {run};",
                            out_.index_type(), turn, kTileRowParts / operand_.run,
                            fmt::arg("run", operand_.run)));
    }
    const bool grows = operand_.per_slice > 0;
    const bool ragged_rows = (grows ? operand_.per_slice : operand_.extent) % operand_.tile != 0;
    const std::string rows =
        grows ? fmt::format("{} * {}", out_.RunTimeSize(), operand_.per_slice / operand_.lines)
              : std::to_string(operand_.extent / operand_.lines);
    const bool ragged_terms = operand_.vectors < operand_.turns * kTileRowParts;
    out_.If(operand_.boxes() < operand_.threads ? fmt::format("thread < {}", operand_.boxes()) : "",
            [&] {
              body(AllOf({ragged_rows ? "row < " + rows : "",
                          ragged_terms ? fmt::format("column < {}", operand_.vectors) : ""}));
            });
  });
}

// With no branch, what the elements' masks and addresses have in common is computed once.
void TilePrinter::FetchDirectly(ValueId id, const std::string& inside) {
  const Value& load = operand_.stage.program[id];
  std::vector<std::string> conditions;
  if (!inside.empty()) conditions.push_back(inside);
  for (const std::vector<Index>* mask : {&operand_.valid, &load.mask}) {
    for (const Index& condition : *mask)
      conditions.push_back(vectors_.values.PrintMask({condition}));
  }
  const std::string at = out_.Fresh("offset");
  out_.DeclareIndex(at, vectors_.values.Print(load.index).text);
  const int tensor = out_.storage().homes.at(load.node);
  const std::string element =
      out_.dialect().Widen(fmt::format("{}[{}]", out_.Parameter(tensor, false), at),
                           out_.storage().tensors[tensor].type.dtype);
  std::string all = fmt::format("{}", fmt::join(conditions, ") & ("));
  if (conditions.size() > 1) all = "(" + all + ")";
  out_.Line(
      fmt::format("{}{} = {};", conditions.empty() ? "" : "if (" + all + ") ", Held(id), element));
}

void TilePrinter::Fetch(const std::string& turn) {
  vectors_.values.loaded.clear();
  const auto for_each_element = [&](const KernelWriter::Body& body) {
    out_.Repeat("line", operand_.lines, "", [&] { out_.Repeat("e", operand_.vector, "", body); });
  };
  // A gathered index is itself loaded, and only where its element exists.
  const bool gathers = std::any_of(scattered_.begin(), scattered_.end(), [&](const auto& load) {
    return !operand_.stage.program.Dependencies(load.first).empty();
  });
  ForEachBox(turn, [&](const std::string& inside) {
    for (const auto& [patch, packs] : patches_)
      out_.If(inside, [&] { vectors_.LoadPatch(patch, packs, CacheHint::kCached); });
    if (scattered_.empty()) return;
    for_each_element([&] {
      out_.If(gathers ? AllOf({inside, vectors_.values.PrintMask(operand_.valid)}) : "", [&] {
        for (const auto& [load, name] : scattered_) {
          if (!gathers) {
            FetchDirectly(load, inside);
          } else {
            out_.Line(fmt::format("{} = {};", Held(load), vectors_.values.Print(load).text));
          }
        }
      });
    });
  });
}

std::string TilePrinter::PlaceOfPart() const {
  return fmt::format(
      "tile_word({}, part)",
      operand_.lines > 1 ? fmt::format("tile_place * {} + line", operand_.lines) : "tile_place");
}

void TilePrinter::PrintTerms(const std::string& inside) {
  out_.Line(fmt::format("float tile_terms[{}] = {{0}};", operand_.vector));
  out_.Repeat("e", operand_.vector, "", [&] {
    // What was not loaded is 0 already.
    const bool bare = scattered_.contains(operand_.stage.stores[0].value);
    out_.If(bare ? "" : AllOf({inside, vectors_.values.PrintMask(operand_.valid)}), [&] {
      for (const auto& [load, name] : scattered_) out_.Bind(load, Held(load));
      out_.Line(fmt::format("tile_terms[e] = {};",
                            vectors_.values.Print(operand_.stage.stores[0].value).text));
    });
  });
}

void TilePrinter::Stash(const std::string& turn, const std::string& to) {
  constexpr std::array kStores = {
      "tile_store",           "tile_store_tf32",       "tile_store_f16",
      "tile_store_bf16",      "tile_store_split_tf32", "tile_store_split_mixed",
      "tile_store_split_bf16"};
  vectors_.values.loaded = patches_;
  ForEachBox(turn, [&](const std::string& inside) {
    out_.Repeat("line", operand_.lines, "", [&] {
      PrintTerms(inside);
      const std::string place = to + " + " + PlaceOfPart();
      if (!operand_.cuda) {
        return out_.Line(
            out_.dialect().StorePack(DType::kF32, 4, place, "tile_terms", CacheHint::kCached));
      }
      const char* store = kStores[static_cast<size_t>(operand_.format)];
      out_.dialect().Use(store);
      out_.Line(fmt::format(
          "{}{}({}, tile_terms{});", store,
          operand_.format == TermFormat::kSplitMixed ? fmt::format("<{}>", operand_.side) : "",
          place,
          PlanesOf(operand_.format) > 1 ? fmt::format(", {}", operand_.SlotWords() / 2) : ""));
    });
  });
}

std::string TilePrinter::CopyOfPart(const std::string& to, const std::string& from) {
  if (!operand_.cuda) return out_.dialect().StorePack(DType::kF32, 4, to, from, CacheHint::kCached);
  out_.dialect().Use("tile_copy");
  return fmt::format("tile_copy({}, {});", to, from);
}

void TilePrinter::Copy(const std::string& turn, const std::string& to) {
  const Patch& patch = operand_.patches.patches[0];
  const std::string place = to + " + " + PlaceOfPart();
  ForEachBox(turn, [&](const std::string& inside) {
    out_.If(
        inside,
        [&] {
          out_.Line(CopyOfPart(place, fmt::format("{} + ({})", out_.Parameter(patch.tensor, false),
                                                  vectors_.values.Print(patch.address).text)));
        },
        [&] {
          out_.Line("const float tile_terms[4] = {0};");
          out_.Line(
              out_.dialect().StorePack(DType::kF32, 4, place, "tile_terms", CacheHint::kCached));
        });
  });
}

void TilePrinter::CopyPacked(int scratch, const std::string& turn, const std::string& to) {
  const int64_t words = operand_.TileWords();
  PrintUnrolled(out_, "step", std::to_string(CeilDiv(words, 4 * operand_.threads)), [&] {
    out_.Line("const int at = 4 * (step * THREADS + thread);");
    out_.If(words % (4 * operand_.threads) != 0 ? fmt::format("at < {}", words) : "", [&] {
      out_.Line(
          CopyOfPart(to + " + at", fmt::format("{} + (((band * {} + {}) * {} + {}) * {} + at)",
                                               out_.Parameter(scratch, false), operand_.tiles(),
                                               tile_, operand_.turns, turn, words)));
    });
  });
}

void TilePrinter::StartCopy(int scratch, const std::string& turn, const std::string& to) {
  operand_.source == TileSource::kPacked ? CopyPacked(scratch, turn, to) : Copy(turn, to);
}

int PrintPacking(const OperandPlan& operand, const std::string& product, const std::string& role,
                 Storage& storage, Dialect& dialect, std::vector<PrintedKernel>& kernels) {
  if (operand.source != TileSource::kPacked) return 0;
  const int scratch = storage.AddScratch("packed_" + role, {DType::kF32, {operand.PackedWords()}});
  KernelWriter out(dialect, storage, operand.wide_indices);
  OpenTileKernel(out, operand.threads);
  out.DeclareIndex("block", out.dialect().BlockNumber());
  out.DeclareIndex("turn", "block % " + out.Constant("TURNS", operand.turns));
  out.DeclareIndex("tile", "block / TURNS % " + out.Constant("TILES", operand.tiles()));
  out.DeclareIndex("band", "block / TURNS / TILES");
  TilePrinter tile(out, operand, "tile");
  tile.DeclareRegisters();
  tile.Fetch("turn");
  const std::string to =
      fmt::format("{} + block * {}", out.Parameter(scratch, true), operand.TileWords());
  // Threads that lie across the rows would each write half a sector.
  const bool staged = operand.cuda && !operand.parts_first;
  if (staged) DeclareTileMemory(out, true, operand.TileWords());
  tile.Stash("turn", staged ? "tile_memory" : to);
  if (staged) {
    out.Line(dialect.Barrier());
    out.Line("#pragma unroll");
    out.Line(fmt::format("for (int at = thread; at < {}; at += THREADS)", operand.TileWords() / 4));
    out.Line(fmt::format("  ((uint4*)({}))[at] = ((const uint4*)tile_memory)[at];", to));
  }
  kernels.push_back(out.Finish(
      product + "_" + role,
      "// Many blocks of the product need each tile of this operand. A block here computes one, in "
      "the\n// form that it has in shared memory.\n",
      {.threads = operand.threads,
       .blocks = operand.batches * operand.tiles() * operand.turns,
       .shared_bytes = staged ? 4 * operand.TileWords() + kTileAlignmentBytes : 0,
       .wide_indices = operand.wide_indices}));
  return scratch;
}

}  // namespace landrace
