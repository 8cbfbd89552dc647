package execargs

// SubstitutionVariable is set by gompi exec. It holds the variables, as NAME=VALUE on a line each,
// that put a program which the rank spawns on gompi's MPI library too.
const SubstitutionVariable = "GOMPI_INTERNAL_SUBSTITUTION"
