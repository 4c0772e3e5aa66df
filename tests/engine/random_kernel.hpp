// Kernels of nested branches and loops over index arithmetic, accesses of every kind and warp-wide instructions. They
// race and run out of bounds freely: on one host thread, the tiers have to agree even then.
#pragma once

#include <fmt/format.h>

#include <random>
#include <string>
#include <vector>

namespace stridescope::engine {

class RandomKernel {
 public:
  static constexpr unsigned kWords = 4096;  // Of each buffer.

  RandomKernel(unsigned seed, unsigned width) : random_(seed), width_(width) {}

  std::string text() {
    add(R"(.version 8.0
.target sm_90
.address_size 64
.func (.param .b32 result) twist(.param .b32 value) {{
  .reg .b32 v; .reg .pred odd; ld.param.b32 v, [value]; setp.lt.u32 odd, v, 20; @odd bra done; mad.lo.u32 v, v, 3, 1;
done: st.param.b32 [result], v; ret;
}}
.visible .entry test(.param .u64 first, .param .u64 second) {{
  .reg .b32 r<8>, n<4>, a, b, pitch, row, tid; .reg .b64 p, q, A, B, w; .reg .pred x, y;
  .shared .align 16 .b8 tile[2048]; .local .align 16 .b8 own[64];
  ld.param.u64 p, [first]; ld.param.u64 q, [second]; cvt.u32.u64 a, q; and.b32 b, a, 0; add.u32 pitch, b, 24;
  add.u32 row, b, 96;
  mov.u32 r0, %tid.x; mov.u32 r1, %tid.y; mov.u32 r2, %ctaid.x; mov.u32 r3, %ntid.x; mad.lo.u32 r3, r2, r3, r0;
  mov.u32 r4, %laneid; mov.u32 r5, 3; mad.lo.u32 r6, r1, pitch, r0; mov.u32 tid, r3;)");
    statements(0, 24);
    add("mad.lo.u32 a, tid, 8, 2048; mad.wide.u32 A, a, 4, q; st.global.v4.b32 [A], {{r0, r1, r2, r3}}; "
        "st.global.v4.b32 [A+16], {{r4, r5, r6, r7}}; st.global.b64 [A-8000], w; ret; }}");
    return text_;
  }

 private:
  template <class... Parts>
  void add(fmt::format_string<Parts...> format, Parts&&... parts) {
    text_ += fmt::format(format, std::forward<Parts>(parts)...) + "\n";
  }
  unsigned below(unsigned count) { return random_() % count; }
  const char* one_of(std::initializer_list<const char*> choices) { return choices.begin()[below(choices.size())]; }
  std::string reg() { return fmt::format("r{}", below(8)); }
  std::string source() { return below(5) == 0 ? "tid" : reg(); }
  std::string operand() {
    return below(2) == 0
               ? source()
               : one_of({"1", "2", "3", "4", "5", "15", "16", "31", "32", "-1", "-32", "pitch", "row", "2147483632"});
  }

  void condition(const char* predicate) {
    const std::string left = source(), right = operand();
    add("setp.{} {}, {}, {};", one_of({"lt.s32", "lt.u32", "ge.u32", "ne.u32", "gt.s32"}), predicate, left, right);
  }

  std::string guard() {
    if (below(8) != 0) return "";
    condition("y");
    return one_of({"@y ", "@!y "});
  }

  void arithmetic() {
    const std::string when = guard(), to = reg(), from = source(), other = operand();
    switch (below(12)) {
      case 0: return add("{}{} {}, {}, {};", when, one_of({"shl.b32", "shr.u32", "shr.s32"}), to, from, below(7));
      case 1: return add("{}mad.lo.u32 {}, {}, {}, tid;", when, to, from, other);
      case 2:
        return add("{}mov.u32 {}, {};", when, to,
                   one_of({"%tid.x", "%tid.y", "%ctaid.x", "%ntid.x", "%laneid", "0", "7"}));
      case 3: condition("x"); return add("selp.b32 {}, {}, {}, x;", to, from, other);
      case 4: return add("shr.s32 a, {1}, 31; shr.u32 a, a, 27; add.s32 a, a, {1}; shr.s32 {0}, a, 5;", to, from);
      case 5: return add("{}mul.wide.{} w, {}, {};", when, one_of({"s32", "u32"}), from, other);
      case 6:
        return add("cvt.u64.u32 A, {}; shl.b64 A, A, 32; shr.s64 A, A, 30; add.s64 w, w, A; cvt.u32.u64 {}, w;", from,
                   to);
      case 7:
        return add("{0}fma.{3}.f32 {1}, {2}, {1}, {2}; add.f32 {1}, {1}, {2};", when, to, from,
                   one_of({"rn", "rn", "rm"}));
      default:
        return add("{}{} {}, {}, {};", when,
                   one_of({"add.u32", "add.u32", "sub.u32", "mul.lo.u32", "and.b32", "or.b32", "xor.b32", "div.u32",
                           "rem.u32", "min.s32"}),
                   to, from, other);
    }
  }

  // Returns the space and the address, of an element of so many bytes.
  std::pair<std::string, std::string> address(unsigned bytes, bool may_be_local) {
    const unsigned place = below(may_be_local ? 8 : 7), limit = (place < 4   ? 2 * kWords
                                                                 : place < 7 ? 1024
                                                                             : 32) /
                                                                bytes;
    const std::string index = source();
    below(3) == 0 ? add("mov.u32 a, {};", index) : add("and.b32 a, {}, {};", index, limit - 1);
    const std::string offset = fmt::format("+{}]", below(40) == 0 ? 1 : below(3) * bytes);
    if (place == 4 || place == 5) {
      add("mov.u32 b, tile; mad.lo.u32 b, a, {}, b;", bytes);
      return {".shared", "[b" + offset};
    }
    add("mov.u64 B, {};", place < 4 ? one_of({"p", "q"}) : place == 6 ? "tile" : "own");
    if (place == 6) add("cvta.shared.u64 B, B;");
    add("mul.wide.{} A, a, {}; add.u64 B, B, A;", one_of({"s32", "u32"}), bytes);
    return {place < 3 ? ".global" : place == 7 ? ".local" : "", "[B" + offset};
  }

  void access() {
    const unsigned first = below(8), form = below(9);
    const std::string pair = fmt::format("{{r{}, r{}}}", first, (first + 1) % 8),
                      quad = fmt::format("{{r{}, r{}, r{}, r{}}}", first, (first + 1) % 8, (first + 2) % 8,
                                         (first + 3) % 8);
    const std::array<std::tuple<const char*, unsigned, std::string>, 6> forms{{{".u8", 1, reg()},
                                                                               {".s16", 2, reg()},
                                                                               {".b64", 8, "w"},
                                                                               {".v2.b32", 8, pair},
                                                                               {".v4.b32", 16, quad},
                                                                               {".b32", 4, reg()}}};
    const auto& [type, bytes, registers] = forms[std::min(form, 5U)];
    const auto [space, at] = address(bytes, true);
    const std::string when = guard();
    const char* const order = form == 8 && space != ".local" && below(4) == 0 ? ".volatile" : "";
    if (below(2) == 0) return add("{}ld{}{}{} {}, {};", when, order, space, type, registers, at);
    add("{}st{}{}{} {}, {};", when, order, space, type, at, registers);
  }

  void atomic() {
    const auto [space, at] = address(4, false);
    const std::string when = guard(), to = reg(), from = source();
    const char* const how = one_of({"add.u32", "add.f32", "max.s32", "xor.b32"});
    below(3) == 0 ? add("{}atom{}.{} {}, {}, {};", when, space, how, to, at, from)
                  : add("{}red{}.{} {}, {};", when, space, how, at, from);
  }

  void collective(unsigned depth) {
    const std::string to = reg(), from = source(), delta = operand();
    const char* const members = depth == 0 || below(4) == 0 ? "-1" : "b";
    add("activemask.b32 b;");
    if (below(2) == 0)
      return add("shfl.sync.{}.b32 {}, {}, {}, 31, {};", one_of({"down", "bfly", "idx"}), to, from, delta, members);
    condition("x");
    below(2) == 0
        ? add("vote.sync.ballot.b32 {}, x, {};", to, members)
        : add("vote.sync.{}.pred y, x, {}; selp.b32 {}, 1, tid, y;", one_of({"all", "any", "uni"}), members, to);
  }

  void branch(unsigned depth) {
    const unsigned label = labels_++;
    condition("x");
    add("@x bra else{};", label);
    statements(depth + 1, 1 + below(3));
    add("bra end{0};\nelse{0}:", label);
    statements(depth + 1, below(3));
    add("end{}:", label);
  }

  void loop(unsigned depth) {
    const unsigned label = labels_++;
    below(2) == 0 ? add("mov.u32 n{}, 4;", depth) : add("and.b32 n{}, {}, 7;", depth, source());
    add("again{}:", label);
    statements(depth + 1, 1 + below(4));
    if (below(3) == 0) {
      condition("x");
      add("@x bra out{};", label);
    }
    add("add.u32 {0}, {0}, 32; sub.u32 n{1}, n{1}, 1; setp.gt.s32 x, n{1}, 0; @x bra again{2};\nout{2}:", reg(), depth,
        label);
  }

  void statements(unsigned depth, unsigned count) {
    for (; count != 0; --count) {
      const unsigned choice = below(100);
      if (choice < 18 && depth < 3) {
        choice < 11 ? branch(depth) : loop(depth);
      } else if (choice < 45) {
        access();
      } else if (choice < 49) {
        atomic();
      } else if (choice < 55 && width_ == 32) {
        collective(depth);
      } else if (choice < 58) {
        add("bar.sync 0;");
      } else if (choice < 59) {
        add("setp.eq.u32 x, {}, 5; @x ret;", source());
      } else if (choice < 61) {
        add("{{ .param .b32 in, out; st.param.b32 [in], {0}; call (out), twist, (in); ld.param.b32 {0}, [out]; }}",
            reg());
      } else {
        arithmetic();
      }
    }
  }

  std::mt19937 random_;
  unsigned width_, labels_ = 0;
  std::string text_;
};

}  // namespace stridescope::engine
