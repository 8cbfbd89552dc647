int NAME(void);

int main(void) {
	return NAME() + 1; /* @caller */
}
