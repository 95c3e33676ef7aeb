/* Dense linear algebra with Eigen, whose products keep up to 128 KiB of each operand on the stack.
 */
#include <eigen3/Eigen/Dense>

#include <cstdio>
#include <thread>

template <class Scalar> __attribute__((noinline)) static double multiply(int size, int rounds)
{
	using Matrix = Eigen::Matrix<Scalar, Eigen::Dynamic, Eigen::Dynamic>;
	const Matrix left = Matrix::Random(size, size), right = left.transpose();
	Matrix product;
	double sum = 0;

	for (int i = 0; i < rounds; i++) {
		product = left * right;
		sum += product.trace();
	}
	return sum;
}

__attribute__((noinline)) static double solve(int size)
{
	const Eigen::MatrixXd system = Eigen::MatrixXd::Random(size, size);

	return system.partialPivLu().solve(Eigen::VectorXd::Ones(size)).sum();
}

int main()
{
	double in_thread = 0;
	std::thread worker([&] { in_thread = multiply<float>(160, 8); });
	const double sum = multiply<double>(150, 8) + solve(250);

	worker.join();
	std::printf("%g\n", sum + in_thread);
}
