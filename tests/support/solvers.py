"""A second solver, to check certificates."""

import cvc5


def solve_with_cvc5(text):
    solver = cvc5.Solver(cvc5.TermManager())
    solver.setOption("tlimit-per", "120000")  # milliseconds; then the answer is `unknown`
    parser = cvc5.InputParser(solver)
    parser.setStringInput(cvc5.InputLanguage.SMT_LIB_2_6, text, "certificate")
    output = ""
    while not (command := parser.nextCommand()).isNull():
        output += command.invoke(solver, parser.getSymbolManager())
    return output.strip()
