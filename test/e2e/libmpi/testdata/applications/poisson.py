"""Solves Poisson's equation on a grid with PETSc, by algebraic multigrid and by MUMPS, which is Fortran."""
from petsc4py import PETSc

n = 40
grid = PETSc.DMDA().create([n, n], stencil_width=1)
matrix, source, solution = grid.createMatrix(), grid.createGlobalVec(), grid.createGlobalVec()
values = grid.getVecArray(source)
row, column = PETSc.Mat.Stencil(), PETSc.Mat.Stencil()
(left, right), (bottom, top) = grid.getRanges()
for x in range(left, right):
    for y in range(bottom, top):
        values[x, y] = 1 + x * y % 7
        row.index = (x, y)
        for point, weight in [((x, y), 4), ((x - 1, y), -1), ((x + 1, y), -1), ((x, y - 1), -1), ((x, y + 1), -1)]:
            if all(0 <= i < n for i in point):
                column.index = point
                matrix.setValueStencil(row, column, weight)
matrix.assemble()

for method, preconditioner, package in [("cg", "gamg", None), ("gmres", "hypre", None), ("preonly", "lu", "mumps")]:
    solver = PETSc.KSP().create()
    solver.setOperators(matrix)
    solver.setType(method)
    solver.getPC().setType(preconditioner)
    if package:
        solver.getPC().setFactorSolverType(package)
    solver.setTolerances(rtol=1e-12)
    solver.solve(source, solution)
    assert solver.getConvergedReason() > 0
    PETSc.Sys.Print("result", solution.norm(), solution.sum(), solution.max()[1])
