#include <gmock/gmock.h>

#include "analysis/gpu/array_names.hpp"

namespace stridescope::runtime {
namespace {

TEST(ArrayNames, PreferTheKernelsNamesToTheHosts) {
  engine::Allocation direct{.address = 0x1000, .size = 64}, indirect{.address = 0x2000, .size = 64};
  engine::Kernel kernel{.parameters = {{0, 8}, {8, 16}}, .sites = {{}, {}}};
  kernel.sites[1].origin = {engine::Origin::Kind::parameter, 16};
  kernel.variables = {{.name = "tile", .space = engine::Space::shared, .address = 0, .size = 128},
                      {.name = "rest", .space = engine::Space::shared, .address = 128}};
  const std::uint64_t words[] = {0x1008, 0, 0};
  const engine::Launch launch{.kernel = &kernel, .arguments = std::as_bytes(std::span(words))};
  const std::vector<analysis::ArgumentName> arguments = {{0, "in"}, {8, "p"}};
  const analysis::ArrayNames plain(launch, arguments), hosted(launch, arguments, [](const auto&) { return "d_x"; });

  EXPECT_EQ(hosted.name(0, engine::Space::global, &direct), "in");
  EXPECT_EQ(hosted.name(0, engine::Space::global, &indirect), "d_x");
  EXPECT_EQ(plain.name(1, engine::Space::global, &indirect), "p (pointer at byte 8)");
  EXPECT_EQ(plain.name(0, engine::Space::shared, nullptr, 124), "tile");
  EXPECT_EQ(plain.name(0, engine::Space::shared, nullptr, 128), "rest");
}

}  // namespace
}  // namespace stridescope::runtime
