{% include "report/parts.js" %}
{% include "studio/studio.js" %}
{% include "studio/editor.js" %}
{% include "studio/rule_mode.js" %}
{% include "studio/strategy.js" %}
