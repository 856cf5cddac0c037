#include "task/sizes.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "task/mistake.h"
#include "task/source_text.h"

namespace landrace::front {
namespace {

__extension__ using Wide = __int128;

// C's precedence, from the loosest; 0 for anything else.
int PrecedenceInC(const Token& token) {
  static constexpr std::array<std::string_view, 10> kLevels = {
      " || or ", " && and ",    " | ",     " ^ ",   " & ",
      " == != ", " < <= > >= ", " << >> ", " + - ", " * / // % "};
  if (token.kind == Token::Kind::kString) return 0;
  const std::string spaced = ' ' + token.text + ' ';
  for (size_t level = 0; level < kLevels.size(); ++level) {
    if (kLevels[level].find(spaced) != std::string_view::npos) return static_cast<int>(level) + 1;
  }
  return 0;
}
constexpr int kFirstBitwiseLevel = 3;
constexpr int kEqualityLevel = 6;
constexpr int kOrderLevel = 7;

Wide FloorQuotient(Wide a, Wide b) { return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0); }

// Operands fit 64 bits, so nothing here overflows.
Wide ApplyInC(const std::string& op, Wide a, Wide b) {
  if ((op == "/" || op == "//" || op == "%" || op == "cdiv") && b == 0) Fail("division by zero");
  if ((op == "<<" || op == ">>") && (b < 0 || b > 63)) Fail("a shift must be by 0 to 63 bits");
  if (op == "+") return a + b;
  if (op == "-") return a - b;
  if (op == "*") return a * b;
  if (op == "/") return a / b;
  if (op == "%") return a % b;
  if (op == "//") return FloorQuotient(a, b);
  if (op == "cdiv") return -FloorQuotient(-a, b);
  if (op == "min") return std::min(a, b);
  if (op == "max") return std::max(a, b);
  if (op == "<<") return a * (Wide{1} << b);
  if (op == ">>") return a >> b;
  if (op == "&") return a & b;
  if (op == "|") return a | b;
  if (op == "^") return a ^ b;
  if (op == "&&" || op == "and") return a != 0 && b != 0;
  if (op == "||" || op == "or") return a != 0 || b != 0;
  if (op == "!=") return a != b;
  return (op[0] == '<' && a < b) || (op[0] == '>' && a > b) || (op.back() == '=' && a == b);
}

proto::Formula FormulaOf(const proto::Extent& extent) {
  proto::Formula formula = extent.formula();
  if (!extent.has_formula()) formula.set_number(extent.size());
  return formula;
}

// An integer, with its formula if it depends on the run-time dim.
struct Sized {
  Sized(int64_t number = 0) : value(number) {}  // NOLINT(google-explicit-constructor)
  int64_t value;
  std::shared_ptr<const proto::Formula> formula;
  bool bare_comparison = false;  // It has no brackets around it.
  bool truth = false;            // A comparison, or a logical or bitwise mix of them.

  proto::Extent AsExtent() const {
    proto::Extent extent;
    extent.set_size(value);
    if (formula) *extent.mutable_formula() = *formula;
    return extent;
  }
};

class IntegerParser {
 public:
  IntegerParser(Tokens& tokens, const Sizes& sizes, std::string_view run_time = "")
      : tokens_(tokens), sizes_(sizes), run_time_(run_time) {}

  Sized Choice() {
    const Tokens::Level level(tokens_);
    last_operator_ = "";
    Sized first = Binary(1);
    if (!tokens_.Take("?")) return first;
    const int64_t condition = Fixed(first, "?");
    Sized yes = Branch(condition != 0, [&] { return Choice(); });
    tokens_.Expect(":");
    Sized no = Branch(condition == 0, [&] { return Choice(); });
    return condition != 0 ? yes : no;
  }

 private:
  // A branch that is not taken has its names checked, but may divide by zero.
  template <typename Parse>
  Sized Branch(bool taken, const Parse& parse) {
    const bool was_live = std::exchange(live_, live_ && taken);
    Sized value = parse();
    live_ = was_live;
    return value;
  }

  int64_t Fixed(const Sized& operand, std::string_view op) const {
    if (operand.formula) {
      Fail("'{}' cannot take the run-time dim '{}'; + - * / %, cdiv, min and max can", op,
           run_time_);
    }
    return operand.value;
  }

  Sized Combine(const std::string& op, const Sized& a, const Sized& b) {
    constexpr int kMostOperators = 30;  // Protobuf refuses deeply nested messages.
    if (!live_) return 0;
    const Wide result = ApplyInC(op, a.value, b.value);
    if (result != static_cast<int64_t>(result))
      Fail("{} {} {} overflows 64 bits", a.value, op, b.value);
    Sized sized = static_cast<int64_t>(result);
    if (!a.formula && !b.formula) return sized;
    if (!IsAmong(op, " + - * / // % cdiv min max ")) Fixed(a.formula ? a : b, op);
    if (++operators_ > kMostOperators)
      Fail("more than {} operators take the run-time dim", kMostOperators);
    proto::Formula formula;
    formula.set_op(op == "//" ? "/" : op);
    *formula.add_operands() = FormulaOf(a.AsExtent());
    *formula.add_operands() = FormulaOf(b.AsExtent());
    sized.formula = std::make_shared<const proto::Formula>(std::move(formula));
    return sized;
  }

  // 2^n and n^4 are more likely meant as powers. a ^ 1 and a % 2 ^ 3 % 2 are not.
  void RefuseCaretForPower() const {
    const Token& next = tokens_.Peek();
    const bool exponent = last_operator_ == "^" && next.kind == Token::Kind::kNumber &&
                          !next.text.starts_with('0') && !next.Is("1") &&
                          !tokens_.Peek(1).Is("%") && !tokens_.Peek(1).Is("&");
    const bool base = (next.Is("2") || next.Is("10")) && tokens_.Peek(1).Is("^") &&
                      last_operator_ != "%" && last_operator_ != "&";
    if (base || exponent) {
      Fail("'^' is exclusive or; for a power write **, and for exclusive or write {} in hex",
           next.text);
    }
  }

  Sized Binary(int loosest) {
    RefuseCaretForPower();
    Sized left = Unary();
    for (int previous = 0; PrecedenceInC(tokens_.Peek()) >= loosest;) {
      const int level = PrecedenceInC(tokens_.Peek());
      if (level == previous && (level == kEqualityLevel || level == kOrderLevel)) {
        Fail("a chain of comparisons is ambiguous; join them with &&");
      }
      const std::string& op = tokens_.Next().text;
      last_operator_ = op;
      const bool decided = (level == 1 && left.value != 0) || (level == 2 && left.value == 0);
      const Sized right = Branch(!decided, [&] { return Binary(level + 1); });
      const bool bitwise = level >= kFirstBitwiseLevel && level < kEqualityLevel;
      const bool compares = level == kEqualityLevel || level == kOrderLevel;
      if (bitwise && left.truth != right.truth && (left.bare_comparison || right.bare_comparison)) {
        Fail(
            "'{0}' beside a comparison is read differently by C and Python; add brackets, as in "
            "(a {0} b) == 0",
            op);
      }
      const bool truth =
          compares || level < kFirstBitwiseLevel || (bitwise && left.truth && right.truth);
      left = Combine(op, left, right);
      left.bare_comparison = compares;
      left.truth = truth;
      previous = level;
    }
    return left;
  }

  Sized Unary() {
    const Tokens::Level level(tokens_);
    if (tokens_.Take("-")) return Combine("-", 0, Unary());
    if (tokens_.Take("+")) return Unary();
    if (tokens_.Take("~")) return ~Fixed(Unary(), "~");
    if (tokens_.Take("!")) {
      Sized negation = Fixed(Unary(), "!") == 0 ? 1 : 0;
      negation.truth = true;
      return negation;
    }
    if (tokens_.Take("not")) return Fixed(Binary(3), "not") == 0 ? 1 : 0;
    Sized base = Primary();
    if (!tokens_.Take("**")) return base;
    Fixed(base, "**");
    const int64_t exponent = Fixed(Unary(), "**");
    if (live_ && (exponent < 0 || exponent > 63)) Fail("an exponent must be from 0 to 63");
    Sized power = 1;
    for (int64_t i = 0; live_ && i < exponent; ++i) power = Combine("*", power, base);
    return power;
  }

  Sized Primary() {
    if (tokens_.Take("(")) {
      Sized value = Choice();
      tokens_.Expect(")");
      value.bare_comparison = false;
      return value;
    }
    if (tokens_.Peek().kind == Token::Kind::kNumber) return Literal(tokens_.Next());
    if (tokens_.Peek().kind != Token::Kind::kName) tokens_.Unexpected("an integer or a name");
    const std::string& name = tokens_.Next().text;
    if (tokens_.Take("(")) return Function(name);
    if (const auto found = sizes_.find(name); found != sizes_.end()) {
      Sized sized = found->second;
      if (name != run_time_) return sized;
      proto::Formula dim;
      dim.set_op("dim");
      sized.formula = std::make_shared<const proto::Formula>(std::move(dim));
      return sized;
    }
    if (IsAmong(name, " true True TRUE ")) return 1;
    if (IsAmong(name, " false False FALSE ")) return 0;
    Fail(Unknown("name", name, KeysOf(sizes_)));
  }

  static int64_t Literal(const Token& token) {
    if (const auto* integer = std::get_if<int64_t>(&token.number)) return *integer;
    const double real = std::get<double>(token.number);
    if (real != std::floor(real)) Fail("{} is not an integer", token.text);
    if (real >= 0x1p53) Fail("{} is too large", token.text);
    if (token.text.ends_with(".000") && real > 0 && real < 1000) {
      Fail("{} is ambiguous; write {} or {}_000", token.text, static_cast<int>(real),
           static_cast<int>(real));
    }
    return static_cast<int64_t>(real);
  }

  Sized Function(const std::string& name) {
    if (name != "cdiv" && name != "min" && name != "max") {
      Fail(Unknown("function", name, {"cdiv", "min", "max"}));
    }
    Sized value = Choice();
    tokens_.Expect(",");
    do {
      value = Combine(name, value, Choice());
    } while (name != "cdiv" && tokens_.Take(","));
    tokens_.Expect(")");
    return value;
  }

  Tokens& tokens_;
  const Sizes& sizes_;
  std::string_view run_time_;
  std::string_view last_operator_;
  bool live_ = true;
  int operators_ = 0;
};

}  // namespace

proto::Extent TakeExtent(Tokens& tokens, const Sizes& sizes, std::string_view run_time) {
  return IntegerParser(tokens, sizes, run_time).Choice().AsExtent();
}

proto::Extent EvaluateExtent(std::string_view text, int line, const Sizes& sizes,
                             std::string_view run_time) {
  return AtLine(line, [&] {
    Tokens tokens(text, line);
    proto::Extent extent = TakeExtent(tokens, sizes, run_time);
    tokens.ExpectEnd();
    return extent;
  });
}

int64_t EvaluateInteger(std::string_view text, int line, const Sizes& sizes) {
  return EvaluateExtent(text, line, sizes, "").size();
}

int64_t EvaluateInteger(const Yaml& node, const Sizes& sizes) {
  return EvaluateInteger(node.AsText(), node.line, sizes);
}

}  // namespace landrace::front
