// Django keeps only a file's last name, so a folder is sent as one file and a list of its paths.
"use strict";

const folderInput = document.querySelector("input[webkitdirectory]");
const filesInput = document.getElementById("id_uploads");
const passedOver = folderInput.dataset.passedOver.split(" ");

function isWanted(file) {
  const folders = file.webkitRelativePath.split("/").slice(1, -1);
  return !folders.some((name) => name.startsWith(".") || passedOver.includes(name));
}

filesInput.addEventListener("change", () => {
  const most = Number(filesInput.dataset.most);
  const tooMany = filesInput.files.length > most;
  filesInput.setCustomValidity(tooMany ? `For more than ${most} files, choose their folder or a zip.` : "");
});

folderInput.form.addEventListener("formdata", ({ formData }) => {
  const files = [...folderInput.files].filter(isWanted);
  formData.delete("folder");
  if (!files.length) return;
  formData.set("folder", new Blob(files), "folder");
  formData.set("folder_index", JSON.stringify(files.map((file) => [file.webkitRelativePath, file.size])));
});
