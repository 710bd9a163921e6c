// The page stores a long condition once, and its index in each rule. Restore the JSON rule file.
{
  const element = document.getElementById("rule-file");
  const { shared, ...file } = JSON.parse(element.textContent);
  for (const rule of [...file.policy, ...file.rules]) rule.if = rule.if.map((entry) => shared[entry] ?? entry);
  element.textContent = JSON.stringify(file);
}
