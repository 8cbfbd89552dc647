#include <string>
#include <unistd.h>

namespace physics {
template <typename T> struct Solver {
	__attribute__((noipa)) size_t step(const std::string &name) {
		std::string copy = name + name;
		sleep(1000); /* @step */
		return copy.size();
	}
};
}

int main(int, char **argv) {
	return physics::Solver<double>().step(argv[0]) == 0; /* @main */
}
