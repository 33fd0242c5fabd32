# Writes the synthetic tables of this folder, and the values that R's packages give for them.
# Run `Rscript make.R` here. The tests read its output, and need no R.

packages <- c("pROC", "survival", "prodlim", "sandwich", "riskRegression", "pec", "jsonlite")
for (name in packages) suppressMessages(library(name, character.only = TRUE))
set.seed(1)

# Reading a table back makes the values those of the very digits that are stored.
stored <- function(table, name) {
  write.csv(table, name, row.names = FALSE, quote = FALSE)
  read.csv(name)
}
estimate <- function(value, se) list(value = unname(value), se = unname(se))

diagnoses <- function(rows = 120) {
  ill <- rbinom(rows, 1, 0.35)
  first <- rnorm(rows, 1.3 * ill)
  second <- 0.6 * first + rnorm(rows, 0.1 * ill)
  table <- stored(
    data.frame(ill, first = round(plogis(first), 2), second = round(plogis(second), 2)),
    "diagnoses.csv"
  )
  curves <- lapply(table[-1], function(x) roc(table$ill, x, levels = 0:1, direction = "<"))
  test <- roc.test(curves$first, curves$second, method = "delong", paired = TRUE)
  each <- lapply(curves, function(curve) {
    ends <- ci.auc(curve, method = "delong")
    list(value = ends[2], se = sqrt(var(curve)), low = ends[1], high = ends[3])
  })
  gap <- list(
    value = each$first$value - each$second$value,
    low = test$conf.int[1], high = test$conf.int[2], p_value = test$p.value
  )
  c(each, list(difference = gap))
}

clinics <- function(units = 14) {
  clinic <- rep(seq_len(units), 2 + rpois(units, 6) * sample(1:2, units, TRUE))
  truth <- rnorm(length(clinic), 10, 2)
  guess <- truth + rnorm(units, 0.2, 0.6)[clinic] + rnorm(length(clinic))
  weight <- runif(length(clinic), 0.5, 3)
  table <- stored(round(data.frame(clinic, truth, guess, weight), 3), "clinics.csv")
  error <- table$guess - table$truth
  means <- function(weights) {
    lapply(list(bias = error, mae = abs(error), mse = error^2), function(loss) {
      # The jackknife centred on the estimate, which is CR3.
      fit <- lm(loss ~ 1, weights = weights)
      variance <- vcovJK(fit, cluster = table$clinic, center = "estimate")
      estimate(coef(fit), sqrt(variance[1]))
    })
  }
  list(plain = means(rep(1, nrow(table))), weighted = means(table$weight))
}

horizons <- c(4, 9)
by_horizon <- function(name, values) setNames(values, sprintf("%s[%g]", name, horizons))

# Status 1 is the event of interest, 2 and 3 compete with it, and 0 is censored.
follow_up <- function(name, digits, competing, rows = 200) {
  risk <- round(rnorm(rows), 2)
  rate <- exp(risk) / 12
  ends <- cbind(rexp(rows, 1 / 20), rexp(rows, rate))
  if (competing) ends <- cbind(ends, rexp(rows, 1 / 25), rexp(rows, 1 / 50))
  time <- ceiling(apply(ends, 1, min) * 10^digits) / 10^digits
  table <- data.frame(time, status = apply(ends, 1, which.min) - 1, risk)
  total <- rate + competing * 0.05
  for (t in horizons) table[[paste0("cif_", t)]] <- round(rate / total * -expm1(-t * total), 4)
  table[-(1:3)] <- pmin(as.matrix(table[-(1:3)]), 0.9999)
  stored(table, name)
}

scores <- function(table) {
  chances <- as.matrix(table[paste0("cif_", horizons)])
  # Pooling the competing causes changes no score. Without it, the standard error that Score gives
  # for the AUC differs from the jackknife of its own estimate, by up to 7% here.
  pooled <- transform(table, status = pmin(status, 2))
  scored <- Score(
    list(model = chances), Hist(time, status) ~ 1, pooled,
    times = horizons, cause = 1, cens.model = "km", contrasts = FALSE
  )
  auc <- scored$AUC$score
  brier <- scored$Brier$score[model == "model"]
  curve <- survfit(Surv(time, factor(status)) ~ 1, table)
  observed <- summary(curve, times = horizons)$pstate[, 2]
  censoring <- prodlim(Hist(time, status > 0) ~ 1, table, reverse = TRUE)
  uncensored <- function(times) c(1, censoring$surv)[findInterval(times, censoring$time) + 1]
  lines <- sapply(seq_along(horizons), function(k) {
    ended <- table$time <= horizons[k]
    weight <- ifelse(
      ended, (table$status > 0) / uncensored(table$time - 1e-9), 1 / uncensored(horizons[k])
    )
    case <- ended & table$status == 1
    logit <- qlogis(chances[, k])
    exact <- glm.control(1e-14, 100)
    c(
      coef(glm(case ~ logit, quasibinomial, weights = weight, control = exact))[[2]],
      coef(glm(case ~ offset(logit), quasibinomial, weights = weight, control = exact))[[1]]
    )
  })
  list(
    scores = c(
      by_horizon("auc", Map(estimate, auc$AUC, auc$se)),
      by_horizon("brier", Map(estimate, brier$Brier, brier$se))
    ),
    calibration = c(
      by_horizon("observed_expected", as.list(observed / colMeans(chances))),
      by_horizon("calibration_slope", as.list(lines[1, ])),
      by_horizon("calibration_intercept", as.list(lines[2, ]))
    ),
    incidence = observed,
    null_brier = scored$Brier$score[model == "Null model"]$Brier
  )
}

# Wolbers (2009): a row with a competing event is never going to have the one of interest.
harrell <- function(table) {
  table$time[table$status > 1] <- 2 * max(table$time)
  fit <- concordance(Surv(time, status == 1) ~ risk, table, reverse = TRUE)
  c(estimate(fit$concordance, sqrt(fit$var)), list(pairs = as.list(fit$count[1:3])))
}

weighted_concordance <- function(table, tau) {
  chances <- list(model = matrix(plogis(table$risk)))
  fit <- cindex(
    chances, Hist(time, status) ~ 1, table,
    eval.times = tau, cause = 1, cens.model = "marginal", verbose = FALSE
  )
  fit$AppCindex$model
}

values <- list(
  versions = lapply(setNames(nm = c("base", packages)), function(x) format(packageVersion(x))),
  diagnoses = diagnoses(),
  clinics = clinics()
)
kinds <- list(
  deaths = list(7, FALSE), deaths_tied = list(0, FALSE),
  causes = list(7, TRUE), causes_tied = list(0, TRUE)
)
for (name in names(kinds)) {
  table <- follow_up(paste0(name, ".csv"), kinds[[name]][[1]], kinds[[name]][[2]])
  values[[name]] <- c(scores(table), list(concordance = harrell(table)))
  if (name == "causes") values[[name]]$uno_concordance <- weighted_concordance(table, 9)
}
write_json(values, "values.json", auto_unbox = TRUE, digits = NA, pretty = TRUE)
