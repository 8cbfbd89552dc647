package main

// Task t counts the primes from t*rangeSize up to the next task's start.
const rangeSize = 10_000

func countPrimes(task int) (count int) {
	for n := max(task*rangeSize, 2); n < (task+1)*rangeSize; n++ {
		divisor := 2
		for divisor*divisor <= n && n%divisor != 0 {
			divisor++
		}
		if divisor*divisor > n {
			count++
		}
	}
	return count
}

// countBySieve gives the results of all tasks by another method.
func countBySieve(tasks int) []int {
	counts, composite := make([]int, tasks), make([]bool, tasks*rangeSize)
	for n := 2; n < len(composite); n++ {
		if composite[n] {
			continue
		}
		counts[n/rangeSize]++
		for multiple := 2 * n; multiple < len(composite); multiple += n {
			composite[multiple] = true
		}
	}
	return counts
}
