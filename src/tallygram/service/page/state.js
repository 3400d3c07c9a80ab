// A view's whole state is its form, and the URL mirrors the form. So every view can be shared.

const fieldsOf = (form) => [...form.elements].filter((field) => field.name);

function valueOf(field) {
  return field.type === "checkbox" ? (field.checked ? "true" : "") : field.value;
}

function defaultOf(field) {
  if (field.type === "hidden" || field.type === "checkbox") return "";
  if (!field.options) return field.defaultValue;
  return ([...field.options].find((option) => option.defaultSelected) ?? field.options[0])?.value ?? "";
}

export function read(form) {
  return Object.fromEntries(fieldsOf(form).map((field) => [field.name, valueOf(field)]));
}

export function restore(form) {
  const parameters = new URLSearchParams(location.search);
  for (const field of fieldsOf(form)) {
    const value = parameters.get(field.name) ?? defaultOf(field);
    if (field.type === "checkbox") field.checked = value === "true";
    else field.value = value;
    if (field.selectedIndex === -1) field.value = defaultOf(field);
  }
}

export function address(view, form) {
  const changed = fieldsOf(form).filter((field) => valueOf(field) !== defaultOf(field));
  return `?${new URLSearchParams([["view", view], ...changed.map((f) => [f.name, valueOf(f)])])}`;
}
