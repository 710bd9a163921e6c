// Score one case. Cut-offs are already resolved to rules or integer scores in `formModel`.

const ruleActions = new Map(formModel.ruleActions);

function matchesCondition(condition, value) {
  if (value === null) return condition.missing === true;
  if (condition.in) return condition.in.includes(value);
  if (condition.not_in) return !condition.not_in.includes(value);
  // A comparison with an undefined bound is false. ISO dates compare correctly as strings.
  return condition.ranges.some(
    (range) => !(value < range[">="] || value <= range[">"] || value >= range["<"] || value > range["<="]),
  );
}

function matchesAll(conditions, values) {
  return conditions.every((condition) => matchesCondition(condition, values.get(condition.column)));
}

// Return a weight per score. For a single score, the positive class's weight follows.
function computeWeights({ linearTotal, baseOdds, base, slope }, scores) {
  if (linearTotal !== null && scores.length === 1) {
    const weight = Math.min(Math.max(scores[0], 0), linearTotal);
    return [weight, linearTotal - weight];
  }
  if (linearTotal !== null) return scores.map((score) => (Math.max(...scores) > 0 ? Math.max(score, 0) : 1));
  const logWeights = scores.map((score, index) => Math.log(baseOdds[index]) + (score - base) * slope);
  if (scores.length === 1) logWeights.push(0);
  return logWeights.map((logWeight) => Math.exp(logWeight - Math.max(...logWeights)));
}

// Return the first matching line of each group of `model`, and the scores, class and probabilities.
function scorePoints(model, values) {
  const isMet = model.conditions.map((condition) => matchesAll([condition], values));
  const lines = model.groups.flatMap((group) => {
    const lineIndex = group.findIndex(([, indexes]) => indexes.every((index) => isMet[index]));
    if (lineIndex < 0) return [];
    const [id, indexes, points] = group[lineIndex];
    const texts = indexes.map((index) => model.conditions[index].text);
    return { id, points, texts, keyword: lineIndex ? "otherwise" : "always" };
  });
  const scores = model.baseOdds.map((_, index) => lines.reduce((sum, line) => sum + line.points[index], model.base));
  const weights = computeWeights(model, scores);
  if (scores.length === 1 && model.positiveIndex === 0) weights.reverse();
  const totalWeight = weights.reduce((sum, weight) => sum + weight);
  const probabilities = weights.map((weight) => weight / totalWeight);
  if (scores.length === 1) {
    const classIndex = scores[0] < model.classCutoff ? model.positiveIndex : 1 - model.positiveIndex;
    return { lines, scores, probabilities, classIndex };
  }
  const totals = scores.map((score, index) => score + model.classOffsets[index]);
  return { lines, scores, probabilities, classIndex: totals.indexOf(Math.max(...totals)) };
}

// `policyValues` are the inputs before imputation. `values` is null if the model abstains.
function scoreCase(policyValues, values) {
  const policyRule = ruleFile.policy?.find((rule) => matchesAll(rule.if, policyValues));
  const rule = values && ruleFile.rules.find((rule) => matchesAll(rule.if, values));
  const points = values && formModel.points && scorePoints(formModel.points, values);
  const margins = points ? formModel.marginPairs.map(([other, own]) => points.scores[other] - points.scores[own]) : [];
  const cutoffScore = margins.length ? Math.max(...margins) : points?.scores[0];
  const band = points && formModel.scoreBands.find(([, cutoff]) => cutoff === null || cutoffScore < cutoff);
  return {
    policyRule,
    rule,
    lines: points?.lines ?? [],
    scores: points?.scores ?? [],
    classIndex: rule ? ruleFile.classes.indexOf(rule.then) : points?.classIndex,
    probabilities: points?.probabilities ?? rule?.probabilities ?? [],
    action: policyRule?.action ?? ruleActions.get(rule?.id) ?? band?.[0],
  };
}
