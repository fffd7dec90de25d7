# Fits with msm, for msm_fits.py: Rscript msm_fits.R FOLDER CALLS NAME...
# Each writes its table, and its estimates with their limits, into the folder.
library(msm)

edges <- function(size, ...) {
  q <- matrix(0, size, size)
  for (each in list(...)) q[each[1], each[2]] <- each[3]
  q
}
twoway <- edges(4, c(1, 2, .25), c(1, 4, .25), c(2, 1, .166), c(2, 3, .166), c(2, 4, .166), c(3, 2, .25), c(3, 4, .25))
oneway <- edges(4, c(1, 2, .148), c(1, 4, .0171), c(2, 3, .202), c(2, 4, .081), c(3, 4, .126))
errors <- edges(4, c(1, 2, .1), c(2, 1, .1), c(2, 3, .1), c(3, 2, .1))
joints <- edges(4, c(1, 2, .1), c(2, 3, .1), c(3, 4, .1))
lungs <- edges(3, c(1, 2, .0025), c(1, 3, .00012), c(2, 3, .0025))
grades <- edges(5, c(1, 2, .01), c(1, 5, .002), c(2, 3, .07), c(2, 5, .01), c(3, 4, .07), c(3, 5, .02), c(4, 5, .03))

hearts <- with(cav, data.frame(subject = PTNUM, time = years, y = state, sex, firstobs))
arthritis <- with(na.omit(psor), data.frame(subject = ptnum, time = months, y = state, hieffusn, ollwsdrt))
histories <- with(bos, data.frame(subject = ptnum, time, y = state))
volumes <- with(fev, data.frame(subject = ptnum, time = days, y = fev, acute))
censored <- transform(hearts, y = ifelse(y < 3 & !firstobs & seq_along(y) %% 4 == 0, 99, y))
verified <- transform(hearts, firstobs = firstobs | (subject %% 3 == 0 & !duplicated(subject, fromLast = TRUE)))
# Smaller tables for the other families, which msm fits slowly.
some <- subset(volumes, subject <= 40)
scaled <- function(change) transform(some, y = ifelse(y == 999, 999, change(y)))

# msm's own defaults: with the `fnscale` of its manual it is several times slower, and stops sooner.
run <- function(d, q, ...) {
  call <- list(y ~ time, subject = quote(subject), data = d, qmatrix = q, ...)
  list(data = d, fit = do.call(msm, call))
}
graded <- function(d, ...) run(d, oneway, ematrix = errors, deathexact = 4, ...)
marked <- function(d, well, ill, ...) {
  run(d, lungs, hmodel = list(well, ill, hmmIdent(999)), deathexact = 3, center = FALSE, ...)
}
careful <- list(fnscale = 5000, reltol = 1e-11, maxit = 1000)  # where the defaults do not converge
by_acute <- list(~acute, ~acute, NULL)

fits <- list(
  cav_panel = \() run(hearts, twoway, deathexact = 4),
  cav_misclassified = \() graded(hearts, obstrue = quote(firstobs)),
  cav_by_sex = \() graded(hearts, obstrue = quote(firstobs), covariates = ~sex),
  cav_two_periods = \() run(hearts, twoway, deathexact = 4, pci = 5),
  psor = \() run(arthritis, joints, covariates = ~ hieffusn + ollwsdrt,
                 constraint = list(hieffusn = c(1, 1, 1), ollwsdrt = c(1, 1, 2))),
  bos = \() run(histories, grades, exacttimes = TRUE),
  fev = \() marked(volumes, hmmNorm(100, 16), hmmNorm(54, 18), hcovariates = by_acute,
                   hconstraint = list(acute = c(1, 1))),
  deaths_at_visits = \() run(hearts, twoway),
  censored_states = \() run(censored, twoway, deathexact = 4, censor = 99, censor.states = 1:2),
  censored_grades = \() graded(censored, obstrue = quote(firstobs), censor = 99, censor.states = 1:2),
  true_states = \() graded(verified, obstrue = quote(firstobs)),
  initial_probabilities = \() graded(subset(hearts, !firstobs & ave(y, subject, FUN = length) > 2),
                            initprobs = c(.8, .1, .1, 0), est.initprobs = TRUE,
                                     opt.method = "nlm"),
  equal_rates = \() run(hearts, twoway, deathexact = 4, qconstraint = c(1, 2, 3, 4, 2, 3, 5)),
  fixed_rate = \() run(arthritis, joints, fixedpars = 2),
  shared_sd = \() marked(some, hmmNorm(100, 16), hmmNorm(54, 16), hcovariates = by_acute,
                         hconstraint = list(sd = c(1, 1))),
  lognormal = \() marked(some, hmmLNorm(4.6, .2), hmmLNorm(4, .3), control = careful),
  gamma = \() marked(some, hmmGamma(30, .3), hmmGamma(10, .2)),
  weibull = \() marked(some, hmmWeibull(6, 100), hmmWeibull(3, 60)),
  poisson = \() marked(scaled(\(y) round(y / 5)), hmmPois(20), hmmPois(10), hcovariates = by_acute, control = careful),
  binomial = \() marked(scaled(\(y) round(y / 10)), hmmBinom(25, .4), hmmBinom(25, .2)),
  beta = \() marked(scaled(\(y) y / 250), hmmBeta(20, 30), hmmBeta(8, 30), control = careful)
)

cells <- function(found, name, wanted) {
  k <- which(wanted, arr.ind = TRUE)
  data.frame(name = sprintf(name, k[, 1], k[, 2]), estimate = unclass(found$estimates)[k],
             lower = found$L[k], upper = found$U[k])
}

# By the delta method on msm's own covariance. In a row with two free numbers, ematrix.msm prints wider limits.
misclassification <- function(fit) {
  places <- which(names(fit$estimates) == "p" & diag(fit$covmat) > 0)
  wrong <- which(t(errors) > 0)
  logits <- function(x) {
    odds <- replace(diag(4), wrong, exp(x))
    qlogis(t(odds) / colSums(odds))
  }
  x <- fit$estimates[places]
  slopes <- sapply(seq_along(x), \(k) (logits(x + 1e-6 * (seq_along(x) == k)) - logits(x)) / 1e-6)
  spread <- qnorm(.975) * sqrt(rowSums((slopes %*% fit$covmat[places, places]) * slopes))
  found <- list(estimates = plogis(logits(x)), L = plogis(logits(x) - spread), U = plogis(logits(x) + spread))
  cells(found, "y[s%d].%d", errors + diag(4) > 0)
}

# In the names that msm_fits.py gives the same numbers.
numbers <- function(fit) {
  is_edge <- fit$qmodel$imatrix == 1
  rows <- cells(qmatrix.msm(fit, covariates = 0), "s%d -> s%d", is_edge)
  for (k in seq_along(fit$Qmatrices)[-1]) if (names(fit$Qmatrices)[k] != "baseline") {
    found <- list(estimates = fit$Qmatrices[[k]], L = fit$QmatricesL[[k]], U = fit$QmatricesU[[k]])
    rows <- rbind(rows, cells(found, paste0("b", k - 1, "_%d%d"), is_edge))
  }
  h <- fit$hmodel
  if (fit$emodel$misc) {
    rows <- rbind(rows, misclassification(fit))
  } else if (h$hidden) {
    own <- h$parstate < 3
    name <- sprintf("y[s%d].%s", h$parstate, h$plabs)
    rows <- rbind(rows, data.frame(name, estimate = h$pars, lower = h$ci[, 1], upper = h$ci[, 2])[own, ])
    if (length(h$coveffect)) rows <- rbind(rows, data.frame(
      name = paste0("acute", 1:2), estimate = h$coveffect, lower = h$covci[, 1], upper = h$covci[, 2]))
  }
  if (isTRUE(h$est.initprobs)) {  # their limits are simulated
    rows <- rbind(rows, data.frame(name = paste0("initial(s", 1:3, ")"), estimate = h$initprobs[1:3, 1], lower = NA, upper = NA))
  }
  rows
}

arguments <- commandArgs(TRUE)
for (name in arguments[-(1:2)]) {
  processor <- wall <- Inf
  for (call in seq_len(as.integer(arguments[2]))) {
    seconds <- system.time(done <- fits[[name]]())
    processor <- min(processor, seconds[[1]] + seconds[[2]])
    wall <- min(wall, seconds[[3]])
  }
  facts <- c(log_likelihood = -done$fit$minus2loglik / 2, processor = processor, wall = wall)
  rows <- rbind(numbers(done$fit), data.frame(name = names(facts), estimate = facts, lower = NA, upper = NA))
  write.csv(done$data, file.path(arguments[1], paste0(name, ".csv")), row.names = FALSE)
  write.csv(rows, file.path(arguments[1], paste0(name, ".fit.csv")), row.names = FALSE)
}
