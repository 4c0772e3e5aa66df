#include "profile/profile.hpp"

namespace stridescope::profile {

Rule Fault::rule() const {
  return std::visit([]<class Details>(const Details&) { return Details::kRule; }, details);
}

}  // namespace stridescope::profile
