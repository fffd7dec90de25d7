"""PRISM models of several shapes, as text. Each function takes about how many states are wanted."""

import math


def queue(states):
    """As deep as can be."""
    return f"""ctmc
module queue
  x : [0..{states - 1}];
  [] x < {states - 1} -> 1 : (x'=x+1);
  [] x > 0 -> 1.3 : (x'=x-1);
endmodule
"""


def phases(states):
    """Deep and ten wide: service takes five phases, and the server breaks down."""
    return f"""ctmc
const int N = {states // 10};
module queue
  x : [0..N];
  [] true -> 1 : (x'=min(x+1, N));
  [leave] x > 0 -> 1 : (x'=x-1);
endmodule
module server
  phase : [1..5];
  up : bool init true;
  [] up & x > 0 & phase < 5 -> 7 : (phase'=phase+1);
  [leave] up & phase = 5 -> 7 : (phase'=1);
  [] true -> (up ? 0.01 : 0.5) : (up'=!up);
endmodule
"""


def line(states):
    """Two queues in tandem, as deep as they are wide."""
    return f"""ctmc
const int N = {math.isqrt(states) - 1};
module first
  x : [0..N];
  [] x < N -> 1 : (x'=x+1);
  [pass] x > 0 -> 0.4 * min(x, 3) : (x'=x-1);
endmodule
module second
  y : [0..N];
  [pass] y < N -> 1 : (y'=y+1);
  [] y > 0 -> 1.1 : (y'=y-1);
endmodule
"""


def plant(states):
    """Wide: machines that fail on their own, and share one crew."""
    count = min(range(2, 20), key=lambda n: abs(math.log(2**n * (1 + n / 2) / states)))
    crew = "".join(
        f"  [call{k}] !busy -> 2 : (busy'=true);\n  [mend{k}] busy -> 0.5 : (busy'=false);\n"
        for k in range(count)
    )
    machines = "".join(
        f"""module machine{k}
  m{k} : [0..2];
  [] m{k} = 0 -> {k + 1} / 1000 : (m{k}'=1);
  [call{k}] m{k} = 1 -> 1 : (m{k}'=2);
  [mend{k}] m{k} = 2 -> 1 : (m{k}'=0);
endmodule
"""
        for k in range(count)
    )
    return f"ctmc\nmodule crew\n  busy : bool;\n{crew}endmodule\n{machines}"


def ring(states):
    """Hundreds of commands and variables: a few tokens pass round a ring of places."""
    places, tokens = min(
        [(140, 2), (83, 3), (180, 3)], key=lambda n: abs(math.comb(sum(n) - 1, n[1]) - states)
    )
    lines = [f"  p{k} : [0..{tokens}] init {0 if k else tokens};" for k in range(places)]
    for k in range(places):
        for step in (1, 7):
            to = (k + step) % places
            updates = f"(p{k}'=p{k}-1) & (p{to}'=p{to}+1)"
            lines.append(f"  [] p{k} > 0 & p{to} < {tokens} -> p{k} / {step} : {updates};")
    return "ctmc\nmodule ring\n" + "\n".join(lines) + "\nendmodule\n"


def polling(states):
    """Stiff: a fast server goes round slow stations."""
    count = min(range(2, 20), key=lambda n: abs(math.log(1.5 * n * 2**n / states)))
    stations = "".join(
        f"""module station{k}
  w{k} : bool;
  [] !w{k} -> 1 / {count} : (w{k}'=true);
  [done] at = {k} -> 1 : (w{k}'=false);
  [done] at != {k} -> 1 : true;
endmodule
"""
        for k in range(count)
    )
    return f"""ctmc
formula found = {" | ".join(f"(at = {k} & w{k})" for k in range(count))};
module server
  at : [0..{count - 1}];
  serving : bool;
  [] !serving & !found -> 200 : (at'=mod(at+1, {count}));
  [] !serving & found -> 200 : (serving'=true);
  [done] serving -> 1 : (serving'=false) & (at'=mod(at+1, {count}));
endmodule
{stations}rewards "services"
  [done] at = 0 : 1;
endrewards
"""


SHAPES = (queue, phases, line, plant, ring)
WITH_PROPERTIES = {
    line: """
"idle": S=? [ y = 0 ];
"backlog_soon": P=? [ F<=200 x + y >= 20 ];
"idle_later": P=? [ F[50,50] x = 0 ];
""",
    plant: """
"down": S=? [ m0 > 0 ];
"first_to_fail": P=? [ !(m1 > 0 & m2 > 0) U m0 > 0 ];
"three_down": P=? [ F<=2000 m0 > 0 & m1 > 0 & m2 > 0 ];
""",
    polling: """
"served_first": P=? [ !(serving & at = 1) U serving & at = 0 ];
"busy": S=? [ serving ];
"full_soon": P=? [ F<=20 w0 & w1 & w2 ];
"services": R{"services"}=? [ C<=10 ];
""",
}
